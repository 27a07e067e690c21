//! Hands one of the targets in `src/fuzzing` to libFuzzer.

#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| reins::fuzzing::$name(input));
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
            reins::fuzzing::mutate(buffer, size, most, seed)
                .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(buffer, size, most))
        });
    };
}
