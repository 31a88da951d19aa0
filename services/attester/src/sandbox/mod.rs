//! Measurement by launching: the bytes that are hashed are the bytes that run, and they can reach
//! nothing but their own pipes.

mod filter;
pub mod growth;
#[allow(unsafe_code)]
mod spawn;

use std::fs::File;
use std::io::{Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use elf::ElfBytes;
use elf::endian::LittleEndian;
use quoth_merkle_commit::Digest;
use rustix::fs::{MemfdFlags, Mode, SealFlags, fchmod, fcntl_add_seals, memfd_create};

#[cfg(target_arch = "x86_64")]
const NATIVE_MACHINE: u16 = elf::abi::EM_X86_64;
#[cfg(target_arch = "aarch64")]
const NATIVE_MACHINE: u16 = elf::abi::EM_AARCH64;

/// A static program in memory that nobody, this process included, can change any more.
pub struct Executable {
    file: File,
    digest: Digest,
}

impl Executable {
    pub fn seal(program: &[u8]) -> Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        // Kernels before 6.3 do not know the flag that later ones may insist on.
        let created = memfd_create("enclave", flags | MemfdFlags::EXEC)
            .or_else(|_| memfd_create("enclave", flags));
        let mut file = File::from(created.context("cannot create a memory file")?);
        file.write_all(program)?;
        fcntl_add_seals(
            &file,
            SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
        )?;
        // Running a file that it cannot read makes a process undumpable, which bars ptrace.
        fchmod(&file, Mode::XUSR)?;

        let mut sealed = Vec::with_capacity(program.len());
        file.rewind()?;
        file.read_to_end(&mut sealed)?;
        ensure_self_contained(&sealed)?;
        Ok(Self { file, digest: Digest::of(&sealed) })
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

/// A script, a foreign binary or a dynamic one would make the kernel run code that was not hashed.
fn ensure_self_contained(program: &[u8]) -> Result<()> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(program).ok();
    let elf = elf.filter(|elf| {
        elf.ehdr.class == elf::file::Class::ELF64 && elf.ehdr.e_machine == NATIVE_MACHINE
    });
    let segments = elf
        .and_then(|elf| elf.segments())
        .context("the enclave is not an ELF executable for this machine")?;
    ensure!(
        segments.iter().all(|segment| segment.p_type != elf::abi::PT_INTERP),
        "the enclave names a dynamic loader; link it statically"
    );
    Ok(())
}
