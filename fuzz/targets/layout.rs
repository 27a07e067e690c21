#![no_main]
reins_fuzz::target!(layout);
