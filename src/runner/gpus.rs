//! Finds the device files of the GPUs that Slurm has given to this job.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::config::{Environment, read_regular};
use crate::text;

const USUAL_SETTINGS: &str = "/etc/slurm/slurm.conf";
const MAX_SETTINGS_BYTES: u64 = 10_000_000;
const MAX_NAMES_IN_RANGE: usize = 65_536;
/// What a GPU's driver needs beside the GPU's own file, by the start of that file's path.
const COMPANIONS: [(&str, &[&str]); 2] = [
    (
        "/dev/nvidia",
        &["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-caps"],
    ),
    ("/dev/dri/", &["/dev/kfd"]),
];

pub fn gpu_devices(environment: &Environment) -> Vec<PathBuf> {
    let given = environment.get("SLURM_STEP_GPUS").or(environment.get("SLURM_JOB_GPUS"));
    let given: Vec<usize> =
        given.into_iter().flat_map(|list| list.split(',')).flat_map(str::parse).collect();
    if given.is_empty() {
        return Vec::new();
    }
    let settings = Path::new(environment.get("SLURM_CONF").unwrap_or(USUAL_SETTINGS));
    let settings = read_regular(&settings.with_file_name("gres.conf"), MAX_SETTINGS_BYTES);
    let node = environment.get("SLURMD_NODENAME").unwrap_or_default();
    let listed = gpu_files(&text::decode_lossy(&settings.unwrap_or_default()), node);
    // Where Slurm detects the GPUs itself, it numbers them as their drivers do.
    let files = given.into_iter().flat_map(|index| match listed.get(index) {
        Some(files) => files.clone(),
        None => vec![
            format!("/dev/nvidia{index}"),
            format!("/dev/dri/renderD{}", index.saturating_add(128)),
        ],
    });
    let is_device =
        |path: &String| Path::new(path).metadata().is_ok_and(|it| it.file_type().is_char_device());
    let files: Vec<_> = files.filter(is_device).collect();
    let needed =
        COMPANIONS.iter().filter(|(start, _)| files.iter().any(|file| file.starts_with(start)));
    let companions =
        needed.flat_map(|(_, paths)| paths.iter().map(PathBuf::from)).filter(|path| path.exists());
    files.iter().map(PathBuf::from).chain(companions).collect()
}

/// The files of each GPU that `gres.conf` lists for `node`, in Slurm's order.
fn gpu_files(settings: &str, node: &str) -> Vec<Vec<String>> {
    let mut gpus = Vec::new();
    for line in settings.lines().filter_map(|line| line.split('#').next()) {
        let value = |key: &str| {
            let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
            pairs
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
                .map(|(_, value)| value.trim_matches('"'))
        };
        let is_here =
            value("NodeName").is_none_or(|nodes| expand(nodes).iter().any(|it| it == node));
        if is_here && value("Name").is_some_and(|name| name.eq_ignore_ascii_case("gpu")) {
            gpus.extend(value("File").into_iter().flat_map(expand).map(|file| vec![file]));
            gpus.extend(value("MultipleFiles").map(expand));
        }
    }
    gpus
}

/// The names in one of Slurm's lists, such as `n[01-03,7],big`.
fn expand(list: &str) -> Vec<String> {
    let (mut names, mut rest) = (Vec::new(), list);
    while !rest.is_empty() {
        let (start, after) = rest.split_at(rest.find([',', '[']).unwrap_or(rest.len()));
        let (ranges, after) =
            after.strip_prefix('[').and_then(|it| it.split_once(']')).unwrap_or(("", after));
        let (end, after) = after.split_once(',').unwrap_or((after, ""));
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match first.parse::<u32>().ok().zip(last.parse().ok()) {
                Some((from, to)) => {
                    let name = |number| {
                        format!("{start}{number:0width$}{end}", width = first.len().min(20))
                    };
                    names.extend((from..=to).take(MAX_NAMES_IN_RANGE).map(name));
                }
                None => names.push(format!("{start}{end}")),
            }
        }
        rest = after;
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nodes_gpus_are_read_from_its_own_lines() {
        let settings = "# Name=gpu File=/dev/old\r\n\
            NodeName=g[01-12,20],big Name=gpu Type=a100 File=/dev/nvidia[0-1,4]\r\n\
            NodeName=other Name=gpu File=/dev/nvidia7\nName=mps Count=100 File=/dev/nvidia0\n\
            name=GPU MultipleFiles=/dev/dri/card0,/dev/dri/renderD128";
        let all = gpu_files(settings, "g07");
        assert_eq!(all[..3], [["/dev/nvidia0"], ["/dev/nvidia1"], ["/dev/nvidia4"]]);
        assert_eq!(all[3..], [["/dev/dri/card0", "/dev/dri/renderD128"]]);
        assert_eq!(gpu_files(settings, "big"), all);
        assert_eq!(gpu_files(settings, "g7").len(), 1);
    }
}
