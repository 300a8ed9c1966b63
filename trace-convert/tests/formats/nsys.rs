//! Databases with Nsight Systems' tables. Process 1 has the thread 0x1000001, and process 2 has 0x2000002.

use trace_analysis::lookup::launches;
use trace_analysis::{Scope, WaitKind};
use trace_core::model::meaning::{Meaning, Paradigm, Role};

use crate::contents::{contents, timeline};
use crate::meanings::meanings;
use crate::support::{
    TempFile, all_messages, analyze, assert_mentions, convert, figures, file, open, refusal, tracks, warnings,
};

const CUDA: &str = "
    CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
    INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'void axpy<float>()'), (3, 'axpy'), (4, 'step'),
        (5, 'TOKEN=hunter2'), (6, 'python'), (7, 'MPI_Isend'), (8, 'MPI_Irecv'), (9, 'MPI_Waitall'), (10, 'MPI_Bcast');
    CREATE TABLE TARGET_INFO_SYSTEM_ENV(name, value);
    INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'TOKEN=hunter2');
    CREATE TABLE ThreadNames(nameId, globalTid);
    INSERT INTO ThreadNames VALUES (6, 0x1000001);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (10, 20, 0x1000001, 9, 1), (11, 21, 0x2000002, 9, 1);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId, globalPid, demangledName, shortName, gridX);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (50, 90, 1, 7, 9, 0x2000000, 2, 3, 64), (30, 40, 0, 7, 9, 0x1000000, 2, 3, 32);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, streamId, globalPid, bytes, copyKind);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (41, 45, 0, 8, 0x1000000, 4096, 2);
    CREATE TABLE GPU_METRICS(timestamp, value);
    INSERT INTO GPU_METRICS VALUES (1, 1), (2, 1);";

fn database(sql: &str) -> TempFile {
    let database = file("");
    rusqlite::Connection::open(&database.path).unwrap().execute_batch(sql).unwrap();
    database
}

#[test]
fn device_work_is_cudas_and_a_system_call_is_posix() {
    let export = database(&format!(
        "{CUDA} INSERT INTO StringIds VALUES (20, 'poll');
        CREATE TABLE OSRT_API(start, end, globalTid, nameId);
        INSERT INTO OSRT_API VALUES (60, 70, 0x1000001, 20);"
    ));
    let run = open(&export.path);
    let meanings = meanings(&run);
    assert_eq!(meanings["cudaLaunchKernel"], Meaning::new(Paradigm::Cuda, Role::DeviceCall));
    assert_eq!(meanings["void axpy<float>()"], Meaning::new(Paradigm::Cuda, Role::Kernel));
    assert_eq!(meanings["memcpy DtoH"], Meaning::new(Paradigm::Cuda, Role::Copy));
    assert_eq!(meanings["poll"], Meaning::new(Paradigm::Posix, Role::Function));
}

#[test]
fn an_export_without_nvtx_has_its_kernels_copies_and_launches_and_not_its_environment() {
    let run = open(&database(CUDA).path);
    let wanted = [
        "cudaLaunchKernel 0-10",
        "cudaLaunchKernel 1-11",
        "void axpy<float>() 20-30",
        "memcpy DtoH 31-35",
        "void axpy<float>() 40-80",
    ];
    assert_eq!(timeline(&run), wanted);
    assert_eq!(
        tracks(&run),
        [
            "0 Thread python",
            "0 Device stream 7",
            "0 Device stream 8",
            "1 Thread thread 2",
            "1 Device stream 7"
        ]
    );
    assert_eq!(
        contents(&run).notes,
        ["memcpy DtoH: bytes=4096", "void axpy<float>(): grid_x=32", "void axpy<float>(): grid_x=64"]
    );
    let delays = run
        .processes()
        .iter()
        .flat_map(|process| launches(process).unwrap())
        .map(|launch| launch.work.start - launch.call.start);
    assert_eq!(Vec::from_iter(delays), [20, 39]);
    assert!(warnings(&run).ends_with("does not show: GPU_METRICS (2)"));
    let output = convert(&run, &Scope::default(), "all.rtrace");
    let text = String::from_utf8_lossy(&std::fs::read(&output.path).unwrap()).into_owned();
    assert!(text.contains("axpy<float>") && !text.contains("hunter2"));
}

#[test]
fn nvtx_ranges_nest_by_domain_and_the_others_are_asynchronous() {
    let export = database(&format!(
        "{CUDA} DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL; DELETE FROM CUPTI_ACTIVITY_KIND_MEMCPY;
        CREATE TABLE NVTX_EVENTS(start, end, eventType, text, globalTid, textId, domainId, int64Value);
        INSERT INTO NVTX_EVENTS VALUES (0, 30, 59, NULL, 0x1000001, 4, 0, 3), (25, NULL, 34, 'tick', 0x1000001, NULL, 0, NULL),
            (0, NULL, 75, 'NCCL', 0x1000001, NULL, 1, NULL), (15, 40, 59, 'ring', 0x1000001, NULL, 1, NULL),
            (5, 50, 60, 'load', 0x1000001, NULL, 0, NULL);"
    ));
    let run = open(&export.path);
    assert_eq!(
        timeline(&run),
        ["step 0-30", "load 5-50", "step/cudaLaunchKernel 10-20", "cudaLaunchKernel 11-21", "ring 15-40"]
    );
    assert_eq!(contents(&run).notes, ["step: payload=3", "step: tick"]);
    assert_eq!(tracks(&run)[..3], ["0 Thread python", "0 Thread python: NCCL", "0 Async NVTX ranges"]);
}

#[test]
fn mpi_rows_become_messages_and_waits() {
    let export = database(&format!(
        "{CUDA} DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL; DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME;
        CREATE TABLE MPI_RANKS(globalTid, rank);
        INSERT INTO MPI_RANKS VALUES (0x1000001, 1), (0x2000002, 0);
        CREATE TABLE MPI_COMMUNICATORS(rank, timestamp, commHandle, parentHandle, size);
        INSERT INTO MPI_COMMUNICATORS VALUES (0, 0, 500, NULL, 2), (1, 0, 600, NULL, 2);
        CREATE TABLE MPI_P2P_EVENTS(start, end, globalTid, textId, commHandle, tag, remoteRank, size, requestHandle);
        INSERT INTO MPI_P2P_EVENTS VALUES (0, 1, 0x2000002, 8, 500, 3, 1, 16, 71), (2, 3, 0x2000002, 8, 500, 4, 1, 8, 72),
            (100, 101, 0x1000001, 7, 600, 3, 0, 16, 81), (110, 111, 0x1000001, 7, 600, 4, 0, 8, 82);
        CREATE TABLE MPI_START_WAIT_EVENTS(start, end, globalTid, textId, requestHandle);
        INSERT INTO MPI_START_WAIT_EVENTS VALUES (10, 120, 0x2000002, 9, 71), (10, 120, 0x2000002, 9, 72);
        CREATE TABLE MPI_COLLECTIVES_EVENTS(start, end, globalTid, textId, commHandle, rootRank, size);
        INSERT INTO MPI_COLLECTIVES_EVENTS VALUES (150, 160, 0x2000002, 10, 500, 0, 4), (130, 160, 0x1000001, 10, 600, 0, 4);"
    ));
    let run = open(&export.path);
    let found = all_messages(&run);
    assert_eq!(
        (found.listed.len(), found.bytes, found.unmatched, figures(&run)["MPI_Waitall"].calls),
        (2, 24, 0, 1)
    );
    let findings = analyze(&run, 0.0).findings;
    let lost = |kind| findings.iter().filter(|it| it.kind == kind).map(|it| it.lost_ns).sum::<u64>();
    assert_eq!([WaitKind::LateSender, WaitKind::Collective].map(lost), [100, 20]);
}

#[test]
fn a_nonblocking_collective_with_no_request_makes_no_rank_wait() {
    let export = database(&format!(
        "{CUDA} DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL; DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME;
        INSERT INTO StringIds VALUES (11, 'MPI_Ibarrier');
        CREATE TABLE MPI_RANKS(globalTid, rank);
        INSERT INTO MPI_RANKS VALUES (0x1000001, 1), (0x2000002, 0);
        CREATE TABLE MPI_COMMUNICATORS(rank, timestamp, commHandle, parentHandle, size);
        INSERT INTO MPI_COMMUNICATORS VALUES (0, 0, 500, NULL, 2), (1, 0, 600, NULL, 2);
        CREATE TABLE MPI_COLLECTIVES_EVENTS(start, end, globalTid, textId, commHandle, rootRank, size);
        INSERT INTO MPI_COLLECTIVES_EVENTS VALUES (150, 160, 0x2000002, 11, 500, 0, 0), (130, 160, 0x1000001, 11, 600, 0, 0);"
    ));
    let run = open(&export.path);
    assert_eq!(figures(&run)["MPI_Ibarrier"].calls, 2);
    assert!(analyze(&run, 0.0).findings.is_empty());
}

#[test]
fn other_databases_and_reports_are_refused_with_the_way_on() {
    assert_mentions(&refusal(&database("CREATE TABLE other(a)").path), &["no export of Nsight Systems"]);
    let TempFile { path, dir } = database(CUDA);
    std::fs::write(&path, &std::fs::read(&path).unwrap()[..5000]).unwrap();
    assert_mentions(&refusal(&path), &["cannot be read"]);
    std::fs::write(dir.path().join("job.nsys-rep"), "any bytes").unwrap();
    assert_mentions(&refusal(&dir.path().join("job.nsys-rep")), &["nsys export --type sqlite"]);
}

#[test]
fn a_backtrace_is_no_call_and_mpis_ranges_are_calls_on_their_thread() {
    let export = database(
        "CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
        INSERT INTO StringIds VALUES (1, 'cudaMemcpy_v3020'), (2, 'cudaMemcpy');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, eventClass, globalTid, nameId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (10, 20, 0, 0x1000001, 1), (9, 21, 67, 0x1000001, 2);
        CREATE TABLE NVTX_EVENTS(start, end, globalTid, eventType, text, domainId);
        INSERT INTO NVTX_EVENTS VALUES (0, NULL, 0x1000001, 75, 'MPI', 1), (0, NULL, 0x1000001, 39, 'MPI Rank 3', 0),
            (30, 40, 0x1000001, 59, 'MPI_Send', 1), (0, 50, 0x1000001, 59, 'aten::mm, seq = 4, op_id = 9', 0);",
    );
    let run = open(&export.path);
    assert_eq!(timeline(&run), ["aten::mm 0-50", "aten::mm/cudaMemcpy 10-20", "aten::mm/MPI_Send 30-40"]);
    assert_eq!(meanings(&run)["MPI_Send"], Meaning::new(Paradigm::Mpi, Role::Send));
    assert_eq!(tracks(&run), ["3 Thread thread 1"]);
}

#[test]
fn nccl_kernels_are_matched_by_their_payloads_wherever_each_process_begins() {
    let mut sql = "CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
        INSERT INTO StringIds VALUES (1, 'cuLaunchKernelEx'), (2, 'ncclDevKernel_AllGather_RING_LL');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId, globalPid, demangledName);
        CREATE TABLE NVTX_EVENTS(start, end, globalTid, eventType, text, domainId, binaryData);
        CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES(domainId, schemaId, name, offset);
        INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (1, 9, 'NCCL communicator ID', NULL), (1, 9, 'Message size [bytes]', 8);"
        .to_owned();
    let payload =
        String::from_iter([1_u64, 9, 16, 48, 0xabc, 500].map(|word| format!("{:016x}", word.swap_bytes())));
    // The second process lacks the first of four collectives, and is 600 ns late for each of the others.
    for (process, first, late) in [(1_u64, 0, 0), (2, 1, 600)] {
        for number in first..4 {
            let pid = process << 24;
            let (start, end) = (1000 * number + late, 1000 * number + 900);
            sql += &format!(
                "INSERT INTO NVTX_EVENTS VALUES ({start}, {start} + 20, {pid} + 1, 59, 'ncclAllGather', 1, x'{payload}');
                INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES ({start} + 5, {start} + 10, {pid} + 1, {number} + 1, 1);
                INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES ({start} + 50, {end}, 0, 7, {number} + 1, {pid}, 2);"
            );
        }
    }
    let export = database(&sql);
    let training = analyze(&open(&export.path), 0.02).training.unwrap();
    let [gather] = &training.collectives[..] else { panic!("{:?}", training.collectives) };
    assert_eq!((&*gather.operation, &*gather.group, gather.calls), ("all_gather", "0xabc", 4));
    assert_eq!((gather.wait_ns, gather.bytes, gather.bandwidth), (1800, 4000, Some(4e9)));
    assert_eq!(training.stragglers[0].rank, 1);
}
