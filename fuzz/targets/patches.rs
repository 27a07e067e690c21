#![no_main]
reins_fuzz::target!(patches);
