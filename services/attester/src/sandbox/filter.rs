//! The seccomp filters that an enclave runs under.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

const ALLOWED: &[libc::c_long] = &[
    // The enclave's pipes. Every other descriptor is closed at launch, and none can be opened.
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_close,
    libc::SYS_ppoll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    // Memory.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Threads. The second filter turns `clone3` away.
    libc::SYS_clone3,
    libc::SYS_futex,
    libc::SYS_gettid,
    libc::SYS_rseq,
    libc::SYS_sched_yield,
    libc::SYS_set_robust_list,
    libc::SYS_set_tid_address,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_arch_prctl,
    // The clock.
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_nanosleep,
    // What runtimes need to start and stop.
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_getrandom,
    libc::SYS_restart_syscall,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
];

const NAMESPACES: libc::c_int = libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWUTS;

/// The filters, in the order in which to install them.
///
/// They are in force before the enclave's first instruction, so they must allow the `execveat`
/// that starts it. They allow it only with `ticket` in the sixth argument, which the kernel
/// ignores. The exec erases the only copy that the enclave could have found.
pub fn filters(ticket: u64) -> Result<[BpfProgram; 2]> {
    let only_if = |argument, width, test, value| -> Result<_> {
        Ok(vec![SeccompRule::new(vec![SeccompCondition::new(argument, width, test, value)?])?])
    };
    let thread_flags = SeccompCmpOp::MaskedEq((libc::CLONE_THREAD | NAMESPACES) as u64);
    let mut allowed: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    allowed.insert(libc::SYS_clone, only_if(0, Dword, thread_flags, libc::CLONE_THREAD as u64)?);
    allowed.insert(
        libc::SYS_madvise,
        only_if(2, Dword, SeccompCmpOp::Lt, libc::MADV_HWPOISON as u64)?,
    );
    allowed.insert(libc::SYS_execveat, only_if(5, Qword, SeccompCmpOp::Eq, ticket)?);

    // A filter cannot see the flags of `clone3`. ENOSYS makes libc fall back to `clone`.
    let no_clone3 = BTreeMap::from([(libc::SYS_clone3, Vec::new())]);
    let errno = |code: libc::c_int| SeccompAction::Errno(code as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok([
        SeccompFilter::new(no_clone3, SeccompAction::Allow, errno(libc::ENOSYS), architecture)?
            .try_into()?,
        SeccompFilter::new(allowed, errno(libc::EPERM), SeccompAction::Allow, architecture)?
            .try_into()?,
    ])
}
