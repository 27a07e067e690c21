#![no_main]
reins_fuzz::target!(plans);
