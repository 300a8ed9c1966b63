//! Finding the files into which a binary's debugging information has been moved, in the places where gdb looks.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use object::Object;

use crate::elf::{ElfFile, hex, open_regular};
use crate::options::{Options, SYSTEM_FOLDER};

/// A binary's separate debug file.
pub struct DebugFile {
    pub file: ElfFile,
    /// Whether the file is from the system's folder, and so not one that the user has pointed to.
    pub is_from_system: bool,
}

/// A path at which a debug file may be.
struct Candidate {
    path: PathBuf,
    is_from_system: bool,
}

impl Candidate {
    fn of_user(path: PathBuf) -> Self {
        Self { path, is_from_system: false }
    }

    fn open(self) -> Option<DebugFile> {
        Some(DebugFile { file: ElfFile::open(&self.path).ok()?, is_from_system: self.is_from_system })
    }
}

/// `relative` in each of the user's folders, and then in the system's.
fn in_each_folder(relative: &Path, options: &Options) -> Vec<Candidate> {
    let mut candidates: Vec<Candidate> =
        options.folders.iter().map(|folder| Candidate::of_user(folder.join(relative))).collect();
    candidates.push(Candidate { path: options.system_folder.join(relative), is_from_system: true });
    candidates
}

/// The debug file of a binary, by its build id or else by its debug link.
pub fn of_binary(binary: &ElfFile, options: &Options) -> Option<DebugFile> {
    by_build_id(&binary.binary().id, options).or_else(|| by_debug_link(binary, options))
}

/// The debug file with this build id, in hexadecimal.
pub fn by_build_id(id: &str, options: &Options) -> Option<DebugFile> {
    if id.len() < 3 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let relative = format!(".build-id/{}/{}.debug", &id[..2], &id[2..]);
    let mut files = in_each_folder(relative.as_ref(), options).into_iter().filter_map(Candidate::open);
    files.find(|debug| debug.file.binary().id == id)
}

/// The debug file that `.gnu_debuglink` names, with the checksum that the link has.
fn by_debug_link(binary: &ElfFile, options: &Options) -> Option<DebugFile> {
    let (name, checksum) = binary.object()?.gnu_debuglink().ok()??;
    let name = Path::new(str::from_utf8(name).ok()?).file_name()?;
    let path = binary.binary().path;
    let folder = Path::new(&path).parent()?;
    let beside = [folder.join(name), folder.join(".debug").join(name)];
    let directly_in_folders = options.folders.iter().map(|folder| folder.join(name));
    let mut candidates: Vec<Candidate> =
        beside.into_iter().chain(directly_in_folders).map(Candidate::of_user).collect();
    candidates.extend(in_each_folder(&folder.strip_prefix("/").unwrap_or(folder).join(name), options));
    candidates.retain(|candidate| candidate.path != Path::new(&path));
    candidates.into_iter().find(|candidate| checksum_of(&candidate.path).ok() == Some(checksum))?.open()
}

/// A file's CRC-32. The file is read and not mapped, so that it does not all become resident.
fn checksum_of(path: &Path) -> io::Result<u32> {
    let mut file = open_regular(path)?;
    let mut hasher = crc32fast::Hasher::new();
    let mut buffer = vec![0; 128 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            len => hasher.update(&buffer[..len]),
        }
    }
}

/// Where the entries are that `dwz` has moved out of a file because other files share them.
pub enum Supplement {
    NotNeeded,
    Found(Box<ElfFile>),
    /// The path at which the supplement should be.
    Missing(String),
}

/// The file that `.gnu_debugaltlink` names, with the build id that the link has.
pub fn supplement_of(file: &ElfFile, options: &Options) -> Supplement {
    let Some((name, id)) = file.object().and_then(|elf| elf.gnu_debugaltlink().ok()?) else {
        return Supplement::NotNeeded;
    };
    let name = String::from_utf8_lossy(name).into_owned();
    let id = hex(id);
    let mut candidates = vec![Candidate::of_user(Path::new(&file.binary().path).with_file_name(&name))];
    // A package that is unpacked elsewhere still names the system's folder.
    if let Ok(relative) = Path::new(&name).strip_prefix(SYSTEM_FOLDER) {
        candidates.extend(in_each_folder(relative, options));
    }
    let by_name =
        candidates.into_iter().filter_map(Candidate::open).find(|debug| debug.file.binary().id == id);
    match by_name.or_else(|| by_build_id(&id, options)) {
        Some(debug) => Supplement::Found(Box::new(debug.file)),
        None => Supplement::Missing(name),
    }
}
