#![no_main]
reins_fuzz::target!(streams);
