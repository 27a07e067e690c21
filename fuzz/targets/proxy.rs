#![no_main]
reins_fuzz::target!(proxy);
