//! Where the user's toolchains are, with their settings and their packages.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::allowlist::is_project;
use super::home_paths::relocated;
use crate::config::Environment;
use crate::workspace::git::Repository;
use crate::workspace::real;
use crate::workspace::walk::entries;

/// Toolchain paths, relative to the home folder.
#[rustfmt::skip]
const USUAL: &[&str] = &[
    // For any language
    "bin", ".local/bin", ".local/lib", ".local/include", ".local/share/fonts", ".fonts", ".terminfo",
    ".asdf", ".asdfrc", ".local/share/mise", ".config/mise", ".local/state/mise", ".cache/mise", ".proto",
    ".nix-profile", ".linuxbrew", ".config/git", ".cache/pre-commit", ".cache/fontconfig",
    // Rust, C and Zig
    ".cargo", ".rustup", ".config/rustfmt", ".cache/sccache", ".config/sccache", ".cache/ccache",
    ".config/ccache", ".ccache", ".conan2", ".cache/zig", ".cache/bazelisk", ".bazelrc",
    // Python
    ".pyenv", ".virtualenvs", ".local/share/virtualenvs", ".local/share/uv", ".config/uv", ".cache/uv",
    ".local/pipx", ".local/share/pipx", ".pip", ".config/pip", ".cache/pip", ".local/share/pypoetry",
    ".config/pypoetry", ".cache/pypoetry", ".local/share/pdm", ".cache/pdm", ".local/share/hatch", ".rye",
    ".pixi", ".cache/rattler", ".conda", ".condarc", ".mambarc", "miniconda3", "anaconda3", "miniforge3",
    "mambaforge", "micromamba", ".local/share/mamba", ".config/ruff", ".config/matplotlib", "nltk_data",
    ".cache/huggingface", ".cache/torch",
    // JavaScript
    ".nvm", ".config/nvm", ".fnm", ".local/share/fnm", ".volta", ".nodenv", ".npm", ".npm-global",
    ".local/share/pnpm", ".config/pnpm", ".cache/pnpm", ".yarn", ".yarnrc", ".yarnrc.yml", ".cache/yarn",
    ".bun", ".bunfig.toml", ".deno", ".cache/deno", ".cache/node", ".cache/node-gyp", ".cache/typescript",
    ".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/prisma", ".cache/electron",
    // Go
    "go/bin", "go/pkg", ".goenv", ".gvm", ".config/go", ".cache/go-build", ".cache/golangci-lint",
    // Java
    ".sdkman", ".jenv", ".jdks", ".m2", ".mavenrc", ".ivy2", ".sbt", ".konan", ".cache/coursier",
    ".gradle/caches", ".gradle/wrapper", ".gradle/jdks", ".gradle/native", ".gradle/init.d",
    ".gradle/init.gradle", ".gradle/init.gradle.kts", "Android/Sdk",
    // Others
    ".rbenv", ".rvm", ".rubies", ".gem", ".gemrc", ".local/share/gem", ".bundle", ".dotnet", ".nuget",
    ".ghcup", ".cabal", ".stack", ".opam", ".mix", ".hex", ".pub-cache", ".swiftly", ".julia/juliaup",
    ".julia/packages", ".julia/artifacts", ".config/composer", ".cache/composer", "perl5",
    // On macOS
    "Library/Python", "Library/pnpm", "Library/Java", "Library/Android", "Library/Developer",
    "Library/Application Support/fnm", "Library/Application Support/go", "Library/Caches/pypoetry",
    "Library/Caches/ms-playwright", "Library/Caches/go-build",
];

/// Variables that name toolchain paths, separated by colons.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "HOMEBREW_PREFIX", "TERMINFO", "TERMINFO_DIRS",
    "LD_LIBRARY_PATH", "LD_PRELOAD", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
    "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "VCPKG_ROOT", "CUDA_HOME", "CC", "CXX", "LIBCLANG_PATH", "CCACHE_DIR",
    "CARGO_HOME", "CARGO_TARGET_DIR", "RUSTUP_HOME", "RUSTC", "RUSTC_WRAPPER",
    "PYENV_ROOT", "VIRTUAL_ENV", "WORKON_HOME", "PYTHONHOME", "PYTHONUSERBASE", "PIP_CONFIG_FILE",
    "PIP_CACHE_DIR", "PIPX_HOME", "UV_CACHE_DIR", "UV_CONFIG_FILE", "UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR",
    "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX", "CONDA_PREFIX_1", "CONDA_ENVS_PATH", "CONDA_PKGS_DIRS",
    "CONDA_EXE", "CONDARC", "MAMBA_ROOT_PREFIX", "HF_HOME",
    "NVM_DIR", "FNM_DIR", "VOLTA_HOME", "PNPM_HOME", "COREPACK_HOME", "BUN_INSTALL", "DENO_DIR",
    "BUN_INSTALL_CACHE_DIR", "NPM_CONFIG_CACHE", "NPM_CONFIG_PREFIX", "NPM_CONFIG_STORE_DIR",
    "NPM_CONFIG_GLOBALCONFIG", "YARN_GLOBAL_FOLDER", "PLAYWRIGHT_BROWSERS_PATH",
    "GOROOT", "GOBIN", "GOENV", "GOCACHE", "GOMODCACHE",
    "JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "SDKMAN_DIR", "ANDROID_HOME", "ANDROID_SDK_ROOT",
    "RBENV_ROOT", "GEM_HOME", "GEM_PATH", "DOTNET_ROOT", "NUGET_PACKAGES", "HEX_HOME", "MIX_HOME", "PUB_CACHE",
    "FLUTTER_ROOT",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE",
    "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR",
];

#[rustfmt::skip]
const GIT_PATHS: [&str; 7] = [
    "core.excludesFile", "core.attributesFile", "core.hooksPath", "commit.template", "init.templateDir",
    "http.sslCAInfo", "gpg.ssh.allowedSignersFile",
];
/// Variables that name source folders, which may belong to any project.
const IMPORT_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "CLASSPATH", "PERL5LIB"];
/// The sibling folders that the programs in a `bin` folder need.
#[rustfmt::skip]
const BESIDE_PROGRAMS: [&str; 10] = [
    "lib", "lib64", "libexec", "share", "include", "etc", "conf", "boot", "plugins", "jars",
];
/// Entries that mark a whole folder as a toolchain, even if it is a git clone.
#[rustfmt::skip]
const TOOLCHAIN_SIGNS: [&str; 8] = [
    "pyvenv.cfg", "conda-meta", "shims", "pkg/tool", "lib/modules", "lib/rustlib", "bin/internal/engine.version",
    ".vcpkg-root",
];
const MAX_PROGRAMS: usize = 5_000;

/// The toolchain paths to allow. They need not exist.
pub fn paths(user: &Path, root: &Path, environment: &Environment) -> Vec<PathBuf> {
    let named = environment.iter().filter(|(name, _)| VARIABLES.contains(&&*name.to_uppercase()));
    let mut paths: Vec<_> = USUAL.iter().map(|name| user.join(name)).collect();
    paths.extend(relocated(USUAL, environment));
    paths.extend(named.flat_map(|(_, value)| std::env::split_paths(value)));
    let versions_of_go = entries(user.join("sdk")).map(|entry| entry.path());
    paths.extend(versions_of_go.filter(|folder| is_toolchain(folder)));
    let on_path = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
    let (inside, folders): (Vec<_>, Vec<_>) =
        on_path.filter(|folder| folder.is_absolute()).partition(|folder| folder.starts_with(root));
    // A clone or an agent may have made the workspace's `bin` folders, so only `python` links are followed.
    let environments =
        inside.into_iter().chain([".venv/bin", "venv/bin"].map(|name| root.join(name)));
    let interpreters =
        environments.map(|folder| folder.join("python")).filter(|link| is_interpreter(link));
    let programs: Vec<_> =
        folders.iter().flat_map(|folder| linked_programs(folder)).chain(interpreters).collect();
    let homes = programs.iter().map(|program| real(program).with_file_name(""));
    let homes: BTreeSet<_> = homes.chain(folders.iter().cloned()).collect();
    paths.extend(
        homes.iter().flat_map(|folder| installation(folder, user)).chain(programs).chain(folders),
    );
    paths.retain(|path| path.is_absolute());
    paths
}

pub fn import_paths(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let lists = IMPORT_PATHS.iter().filter_map(|name| environment.get(name));
    lists.flat_map(std::env::split_paths).filter(|path| path.is_absolute())
}

/// Git's settings, and the paths that they name. Git prunes a worktree whose `.git` it cannot see.
pub fn git_paths(repository: &Repository) -> Vec<PathBuf> {
    let config = repository.config();
    let named =
        GIT_PATHS.iter().flat_map(|key| config.paths(key)).filter(|path| path.is_absolute());
    named
        .chain(config.files.iter().cloned())
        .chain(repository.alternates())
        .chain(repository.other_worktrees())
        .collect()
}

/// The links in `folder` to programs elsewhere, as pipx and virtual environments make them.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    if ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|system| folder == Path::new(system)) {
        return Vec::new();
    }
    let links = entries(folder)
        .take(MAX_PROGRAMS)
        .filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
    let leaves =
        |link: &PathBuf| link.read_link().is_ok_and(|target| target.components().count() > 1);
    let is_program = |link: &PathBuf| {
        link.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    links.map(|entry| entry.path()).filter(leaves).filter(is_program).collect()
}

fn is_interpreter(link: &Path) -> bool {
    let name = real(link).file_name().unwrap_or_default().to_string_lossy().into_owned();
    link.is_file() && ["python", "pypy"].iter().any(|start| name.starts_with(start))
}

/// The paths that a folder of programs needs. A project's `bin` does not open the project.
pub fn installation(programs: &Path, user: &Path) -> Vec<PathBuf> {
    let Some(prefix) =
        programs.parent().filter(|it| ![user, &user.join(".local")].contains(&&*real(it)))
    else {
        return Vec::new();
    };
    let is_programs = ["bin", "sbin", "condabin"].iter().any(|name| programs.ends_with(name));
    if is_toolchain(prefix)
        || prefix.iter().any(|part| part == "node_modules")
        || is_programs && prefix.starts_with("/opt")
    {
        vec![prefix.to_owned()]
    } else if is_programs && !is_project(prefix) {
        BESIDE_PROGRAMS.map(|name| prefix.join(name)).into()
    } else {
        Vec::new()
    }
}

fn is_toolchain(folder: &Path) -> bool {
    TOOLCHAIN_SIGNS.iter().any(|sign| folder.join(sign).exists())
}
