//! Takes square roots by Newton's method, a part on each stream, so that copies overlap kernels.
//!
//! It prints a line for each kernel, with its stream and what CUDA's own events say that it took.
#![allow(unsafe_code)]

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{
    CudaContext, CudaEvent, CudaSlice, CudaStream, LaunchConfig, PinnedHostSlice, PushKernelArg,
};
use trace_writer::{function, scope, stream_scope};

const STREAMS: usize = 3;
const ROUNDS: usize = 4;
const LEN: usize = 1 << 22;
const STEPS: i32 = 400;

const KERNEL: &str = r#"
extern "C" __global__ void newton(float *values, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float square = values[i], root = square;
    for (int step = 0; step < steps; step++) root = (root + square / root) / 2;
    values[i] = root;
}"#;

fn square(index: usize) -> f32 {
    1.0 + (index % 1000) as f32
}

/// One stream, and the memory that it works on.
struct Part {
    values: CudaSlice<f32>,
    stream: Arc<CudaStream>,
    input: PinnedHostSlice<f32>,
    output: PinnedHostSlice<f32>,
}

impl Part {
    fn new(context: &Arc<CudaContext>) -> Result<Self, Box<dyn Error>> {
        let stream = context.new_stream()?;
        // SAFETY: the input is filled here.
        let mut input = unsafe { context.alloc_pinned::<f32>(LEN) }?;
        // SAFETY: the output is filled before it is read.
        let output = unsafe { context.alloc_pinned::<f32>(LEN) }?;
        for (index, value) in input.as_mut_slice()?.iter_mut().enumerate() {
            *value = square(index);
        }
        Ok(Self { values: stream.alloc_zeros::<f32>(LEN)?, stream, input, output })
    }
}

/// CUDA's own events around one kernel.
struct Timing {
    part: usize,
    start: CudaEvent,
    end: CudaEvent,
}

fn run() -> Result<(), Box<dyn Error>> {
    function!();
    // SAFETY: these only try to load NVIDIA's libraries. cudarc would panic without them.
    if !unsafe { cudarc::driver::sys::is_culib_present() && cudarc::nvrtc::sys::is_culib_present() } {
        return Err(
            "this needs NVIDIA's driver, and libnvrtc.so or libnvrtc.so.12 on the library path".into()
        );
    }
    let context = CudaContext::new(0)?;
    let newton = context.load_module(cudarc::nvrtc::compile_ptx(KERNEL)?)?.load_function("newton")?;
    let mut parts = Vec::new();
    for _ in 0..STREAMS {
        parts.push(Part::new(&context)?);
    }

    let mut timings = Vec::new();
    for round in 0..ROUNDS {
        scope!("enqueue round");
        for (index, Part { values, stream, input, output }) in parts.iter_mut().enumerate() {
            // In the last round each part runs alone, so that its events time only its kernel.
            if round == ROUNDS - 1 {
                context.synchronize()?;
            }
            stream_scope!("part", stream);
            stream.memcpy_htod(input, values)?;
            let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            // SAFETY: the arguments are the kernel's, and the grid has one thread for each value.
            unsafe {
                stream
                    .launch_builder(&newton)
                    .arg(&mut *values)
                    .arg(&STEPS)
                    .launch(LaunchConfig::for_num_elems(LEN as u32))
            }?;
            let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            timings.push(Timing { part: index, start, end });
            stream.memcpy_dtoh(values, output)?;
        }
    }
    context.synchronize()?;

    for Timing { part, start, end } in &timings {
        println!("kernel {part} {:.0}", f64::from(start.elapsed_ms(end)?) * 1e6);
    }
    for Part { output, .. } in &parts {
        let mut checked = output.as_slice()?.iter().enumerate().step_by(997);
        if !checked.all(|(index, root)| (root - square(index).sqrt()).abs() < 1e-4) {
            return Err("a root is wrong".into());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Err(cause) = run() {
        eprintln!("sample-streams: {cause}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
