//! `rtrace sample`: the sampler that `librtrace` starts for a rank which is no descendant of its `rtrace record`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use trace_core::meta;
use trace_sampler::{Sampler, Start};
use trace_writer::adapter::{self, Config, OUTPUT_VARIABLE, RUN_VARIABLE};

use super::child::inherited;
use super::child::signals::SignalMask;
use super::{recording, sampling};
use crate::output::say;

/// How long to wait for the rank to say why it has connected.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct SampleArgs {
    pid: u32,
}

/// Samples the rank until it ends. The rank waits until this process closes its standard output.
///
/// Standard error stays open, so a launcher that waits for the rank's output also waits for its samples.
pub fn run(args: &SampleArgs) -> Result<()> {
    SignalMask::ALL.apply();
    // SAFETY: the calls take only numbers, and this process owns no descriptor yet.
    unsafe {
        libc::setsid();
        inherited::close_all_but(&[libc::STDOUT_FILENO, libc::STDERR_FILENO]);
    }
    // This takes the number of standard input, which nothing else may have.
    let _input = File::open("/dev/null")?;
    let address = SocketAddr::from_abstract_name(adapter::sampler_socket_name(args.pid))?;
    let listener = UnixListener::bind_addr(&address).context("the sampler cannot listen")?;
    let Some(mut sampler) = open_sampler(args)? else { return Ok(()) };
    inherited::release_descriptors();

    let mut leaving_rank = None;
    while !sampler.has_program_ended() && leaving_rank.is_none() {
        if sampler.step(listener.as_raw_fd()) {
            leaving_rank = listener
                .accept()
                .ok()
                .map(|(socket, _)| socket)
                .filter(|socket| is_leaving(socket, args.pid));
        }
    }
    // The rank goes on once its socket is closed, which is after this.
    sampler.finish(true).with_context(|| format!("process {} lacks samples", args.pid))
}

/// The sampler for the rank, unless the options or the kernel rule it out.
fn open_sampler(args: &SampleArgs) -> Result<Option<Sampler>> {
    let (config, _) = Config::from_environment();
    let Some(hz) = config.sample_hz() else { return Ok(None) };
    let output = PathBuf::from(std::env::var_os(OUTPUT_VARIABLE).unwrap_or(".".into()));
    let directory = recording::trace_directory(&output, &config)?;
    // The sampler's file is named for the recorder's run, by which the recorder finds it.
    let run = std::env::var(RUN_VARIABLE).unwrap_or_default();
    let command = adapter::command_line_of(args.pid);
    let mut root = meta::Process { pid: args.pid, command, ..adapter::describe_process(&run) };
    adapter::place_in_job(args.pid, &mut root);
    root.run = run;
    let speaks_for_job = root.rank == 0;
    let warn = |text: &str| {
        if speaks_for_job {
            say(text);
        }
    };
    match Sampler::open(sampling::settings(&config, hz, &directory, root, warn), Start::Now) {
        Ok(sampler) => Ok(Some(sampler)),
        Err(refusal) => {
            warn(&sampling::refusal_message(&refusal.to_string()));
            Ok(None)
        }
    }
}

/// Whether the process `pid` has connected to say that it is ending. Any process on the host can connect.
fn is_leaving(mut socket: &UnixStream, pid: u32) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the pointers are to locals, and `len` is the size of the first.
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut len,
        )
    };
    peer.pid as u32 == pid
        && socket.set_read_timeout(Some(PATIENCE)).is_ok()
        && socket.read_exact(&mut [0]).is_ok()
}
