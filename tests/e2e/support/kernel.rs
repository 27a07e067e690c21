//! Lesser kernels, made by refusing system calls as containers and distributions do, and the one
//! way in which a test may be left out.

use std::io::Write;
use std::sync::OnceLock;

use super::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    AsItIs,
    /// Ubuntu 24.04.
    NoNamespaces,
    /// Docker's default profile, which also keeps a process from borrowing another's socket.
    Container,
    NoLandlock,
    /// Yama's strictest setting, under which no call's paths can be read.
    NoReports,
    Bare,
}

impl Kernel {
    /// Whatever `start` starts has this kernel.
    #[cfg(target_os = "linux")]
    pub fn starting<T: Send>(self, start: impl FnOnce() -> T + Send) -> T {
        use libc::{SYS_landlock_create_ruleset, SYS_pidfd_getfd, SYS_unshare};
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
        let refused: &[i64] = match self {
            Self::AsItIs => return start(),
            Self::NoNamespaces => &[SYS_unshare],
            Self::Container => &[SYS_unshare, SYS_pidfd_getfd],
            Self::NoLandlock => &[SYS_landlock_create_ruleset],
            Self::NoReports => &[libc::SYS_process_vm_readv],
            Self::Bare => &[SYS_unshare, SYS_landlock_create_ruleset],
        };
        let rules = refused.iter().map(|call| (*call, Vec::new())).collect();
        let (refuse, machine) =
            (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter: BpfProgram = SeccompFilter::new(rules, SeccompAction::Allow, refuse, machine)
            .unwrap()
            .try_into()
            .unwrap();
        let on_a_filtered_thread = || {
            seccompiler::apply_filter(&filter).unwrap();
            start()
        };
        std::thread::scope(|scope| scope.spawn(on_a_filtered_thread).join().unwrap())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn starting<T: Send>(self, start: impl FnOnce() -> T + Send) -> T {
        start()
    }
}

/// From Linux 7.1 on, Landlock says which Unix sockets may be connected to.
#[cfg(target_os = "linux")]
pub fn landlock_guards_sockets() -> bool {
    use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::ResolveUnix).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn landlock_guards_sockets() -> bool {
    false
}

/// `full`, `partial` or `none`: what this machine gives.
pub fn level() -> &'static str {
    static LEVEL: OnceLock<String> = OnceLock::new();
    LEVEL.get_or_init(|| {
        Project::new().reins(&["sandbox"]).stdout.lines().next().unwrap().to_owned()
    })
}

/// Names a test that cannot be tried here. `.ci/run` sets the variable, and then that is a failure.
pub fn lacks(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("REINS_TEST_EVERYTHING").is_none(), "this machine lacks {what}");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Not `eprintln!`, whose output the test runner keeps to itself.
        let _ = writeln!(std::io::stderr(), "NOT TRIED: {test}, for want of {what}");
    }
    !present
}

pub fn lacks_sandbox() -> bool {
    lacks("a sandbox", level() != "none")
}

pub fn lacks_full_sandbox() -> bool {
    lacks("namespaces and Landlock", level() == "full")
}

pub fn lacks_linux() -> bool {
    lacks("Linux", cfg!(target_os = "linux"))
}

pub fn lacks_root() -> bool {
    lacks("root", rustix::process::geteuid().is_root())
}

/// `probe` is a command that succeeds if it is installed.
pub fn lacks_program(probe: &str) -> bool {
    let project = Project::with_system_path();
    lacks(probe, project.command("sh").args(["-c", probe]).output().unwrap().status.success())
}
