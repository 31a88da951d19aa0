//! What happens between `fork` and the enclave's first instruction.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::ptr::null;

use anyhow::{Context, Result};
use quoth_wire::Channel;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use seccompiler::BpfProgram;

use super::{Executable, filter};

/// With pipes this large, a key or a reply crosses in a few system calls.
const PIPE_BYTES: usize = 1 << 20;

impl Executable {
    /// Starts the program in its sandbox. It is killed when the calling thread ends.
    pub fn spawn(self) -> Result<(Child, Channel<ChildStdout, ChildStdin>)> {
        let ticket = getrandom::u64()?;
        let (filters, program) = (filter::filters(ticket)?, self.file.as_raw_fd());
        // The hook below never returns on success, so this path is never run.
        let mut command = Command::new("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        // SAFETY: the hook only makes system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || confine_and_execute(program, &filters, ticket)) };

        let mut child = command.spawn()?;
        let (input, output) =
            child.stdout.take().zip(child.stdin.take()).context("the enclave has no pipes")?;
        // A failure is ignored, since smaller pipes are only slower.
        rustix::pipe::fcntl_setpipe_size(&input, PIPE_BYTES).ok();
        rustix::pipe::fcntl_setpipe_size(&output, PIPE_BYTES).ok();
        Ok((child, Channel { input, output }))
    }
}

fn confine_and_execute(program: RawFd, filters: &[BpfProgram], ticket: u64) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    // tpm2-tss opens the TPM without close-on-exec, so every descriptor is marked here.
    // SAFETY: the call takes no pointers, and closes nothing before the exec.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } != 0
    {
        return Err(io::Error::last_os_error());
    }
    for filter in filters {
        seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
    }
    let (arguments, environment) = ([c"enclave".as_ptr(), null()], [null::<libc::c_char>()]);
    // SAFETY: the path is a C string, and both arrays end in a null pointer and outlive the call.
    unsafe {
        let (path, flags) = (c"".as_ptr(), libc::AT_EMPTY_PATH);
        libc::syscall(
            libc::SYS_execveat,
            program,
            path,
            arguments.as_ptr(),
            environment.as_ptr(),
            flags,
            ticket,
        );
    }
    Err(io::Error::last_os_error())
}
