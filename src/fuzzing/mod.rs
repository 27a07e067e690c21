//! The targets that `fuzz/run` fuzzes. Each takes any bytes, and panics if its module breaks a promise.
//!
//! The tests replay `fuzz/inputs`: a few seeds, and each input that once showed a fault.

mod mutate;

pub use self::mutate::mutate;
pub use crate::diagram::fuzz::layout;
pub use crate::diff::fuzz::diff;
pub use crate::engine::fuzz::journal;
pub use crate::plan::fuzz::plans;
pub use crate::provider::fuzz::streams;
pub use crate::sandbox::fuzz::proxy;
pub use crate::tools::fuzz::patches;

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// Each input as it is, and after a few seeded mutations.
    fn replay(name: &str, target: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(name);
        for file in folder.read_dir().unwrap() {
            let path = file.unwrap().path();
            println!("{}", path.display());
            let mut buffer = std::fs::read(path).unwrap();
            target(&buffer);
            let (mut size, most) = (buffer.len(), 2 * buffer.len());
            buffer.resize(most, 0);
            for seed in 0..8 {
                if let Some(mutated) = super::mutate(&mut buffer, size, most, seed) {
                    size = mutated;
                    target(&buffer[..size]);
                }
            }
        }
    }

    macro_rules! replays {
        ($($name:ident),*) => {$(
            #[test]
            fn $name() {
                replay(stringify!($name), super::$name);
            }
        )*};
    }

    replays!(streams, patches, plans, journal, proxy, diff, layout);
}
