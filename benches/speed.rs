//! Times every command and the library call, on small and large inputs, beside the alternatives.
//!
//! `BASELINES` names the folder of the Python baselines, and `PYTHON` an interpreter that has their
//! requirements. `BENCH_SEED` draws other inputs. What needs a missing program is "not measured".

use std::fmt::Write as _;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

const DVASIM: &str = env!("CARGO_BIN_EXE_dvasim");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ENGINES: &str =
    "--engine claude=a --engine openai=b --engine antigravity=c --engine deepseek=d --engine echo=e";

fn command(line: &str) -> Command {
    let words = shlex::split(line).expect("the line is quoted");
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stderr(Stdio::null());
    command
}

fn output(line: &str) -> Option<String> {
    let output = command(line).output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}

/// The least wall time of three runs, or of up to fifteen if they are short, as a busy neighbour can
/// spoil a few seconds. Exit code 1 is a finding, and no failure.
fn seconds(line: &str) -> Option<f64> {
    let once = || {
        // A ledger is never replaced, so each run must find its place empty.
        if line.contains("--ledger l") {
            drop(std::fs::remove_file("l"));
        }
        let start = Instant::now();
        let code = command(line).stdout(Stdio::null()).status().ok()?.code()?;
        (code <= 1).then(|| start.elapsed().as_secs_f64())
    };
    let mut times = Vec::new();
    while times.len() < 3 || times.len() < 15 && times.iter().sum::<f64>() < 6.0 {
        times.push(once()?);
    }
    times.into_iter().reduce(f64::min)
}

/// Prints a row for one command, and returns its time. `records` is 0 where a rate means nothing.
fn job(name: &str, records: u64, arguments: &str) -> f64 {
    let time = seconds(&format!("'{DVASIM}' {arguments}")).unwrap_or_else(|| panic!("`{arguments}` failed"));
    if arguments.contains("--ledger l") {
        drop(std::fs::remove_file("l"));
    }
    let _ = command(&format!("time -o memory -f %M '{DVASIM}' {arguments}")).stdout(Stdio::null()).status();
    let kilobytes =
        std::fs::read_to_string("memory").ok().and_then(|text| text.lines().last()?.parse::<u64>().ok());
    let memory = kilobytes.map_or("not measured".into(), |kilobytes| format!("{} MB", kilobytes / 1000));
    let rate = if records == 0 { String::new() } else { format!("{:.2} M/s", records as f64 / time / 1e6) };
    println!("{name:<52}{:>9.0} ms {rate:>11} {memory:>8}", time * 1e3);
    time
}

fn ratio(name: &str, value: Option<f64>) {
    println!("  {name}: {}", value.map_or("not measured".into(), |value| format!("{value:.2}")));
}

fn baseline(script_and_arguments: &str) -> Option<String> {
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    Some(format!("'{python}' '{}'/{script_and_arguments}", std::env::var("BASELINES").ok()?))
}

fn size(file: &str) -> f64 {
    std::fs::metadata(file).expect("the file was written").len() as f64
}

fn write_table(file: &str, rows: u64, seed: u64) {
    let mut text = String::from("id,a,b,c,d,e,correct\n");
    for row in 0..rows {
        let uniform = |part: u64| {
            xxhash_rust::xxh3::xxh3_64_with_seed(&(row * 8 + part).to_le_bytes(), seed) as f64
                / u64::MAX as f64
        };
        let right = uniform(0) < 0.8;
        let score = |judge: u64| 1.0 - (uniform(1) * uniform(2 + judge)).powf(if right { 3.0 } else { 0.6 });
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(score);
        writeln!(text, "{row},{a:.6},{b:.6},{c:.6},{d:.6},{e:.6},{}", u8::from(right)).unwrap();
    }
    std::fs::write(file, text).unwrap();
}

fn simulation(seed: u64) {
    let run = |name, scenario: &str, decisions, threads| {
        job(
            name,
            decisions,
            &format!("run {scenario} --seed {seed} --decisions {decisions} --threads {threads}"),
        ) / decisions as f64
    };
    let one = run("run, 10 M, one thread", "", 10_000_000, 1);
    let numpy = || output(&baseline("simulate_numpy.py")?)?.trim().parse::<f64>().ok();
    let fastest = (0..4).filter_map(|_| numpy()).reduce(f64::max);
    ratio("times the speed of simulate_numpy.py", fastest.map(|per_second| 1.0 / one / per_second));
    ratio("times the speed of one thread", Some(one / run("run, 100 M, two threads", "", 100_000_000, 2)));
    let faults = format!("'{ROOT}/scenarios/11-research/many-faults.toml'");
    ratio(
        "times the default's time",
        Some(run("run, many faults, 5 M, one thread", &faults, 5_000_000, 1) / one),
    );
    output(&format!("'{DVASIM}' fit small.csv {ENGINES}")).expect("the table can be fitted");
    ratio(
        "times the default's time",
        Some(run("run, fitted, 5 M, one thread", "fitted.toml", 5_000_000, 1) / one),
    );

    let scenario = dvasim::Scenario::parse(&format!("seed = {seed}\ndecisions = 10_000_000")).unwrap();
    let start = Instant::now();
    ratio("library call, M/s", Some(scenario.run().decisions as f64 / start.elapsed().as_secs_f64() / 1e6));
    let plain = job("run, 10 M", 10_000_000, "run --decisions 1e7");
    let sweep = job(
        "sweep, 100 thresholds, 10 M",
        0,
        "sweep --decisions 1e7 --vary tiers.FULL.threshold=0.9..0.99:100",
    );
    ratio("times one run's time", Some(sweep / plain));
    job("run --parquet, 1 M", 1_000_000, "run --decisions 1e6 --parquet d.parquet");
    job("compare, 1 M", 1_000_000, "compare builtin:default builtin:hardened");
    job("learn", 0, "learn");
    job("explore", 0, "explore");
}

fn calibration(seed: u64) {
    job("calibrate, no arguments", 0, "calibrate");
    write_table("large.csv", 1_000_000, seed);
    let ours = job("calibrate, 1 M rows, one score", 1_000_000, "calibrate large.csv --score a");
    for method in ["numpy", "mapie"] {
        let theirs = baseline(&format!("calibrate_python.py {method} large.csv a 0.05 0.05"))
            .and_then(|line| seconds(&line));
        ratio(
            &format!("times the speed of calibrate_python.py {method}"),
            theirs.map(|theirs| theirs / ours),
        );
    }
    job("calibrate, 1 M rows, five engines", 1_000_000, &format!("calibrate large.csv {ENGINES}"));
    job("fit, 1 M rows", 1_000_000, &format!("fit large.csv {ENGINES}"));
    job(
        "calibrate, 1 M rows, logistic",
        1_000_000,
        "calibrate large.csv --score a,b,c,d,e --combine logistic",
    );
    other_formats(ours);
    job("calibrate, for a certificate", 0, "calibrate large.csv --score a --out certified");
    job("monitor, 1 M rows", 1_000_000, "monitor large.csv --certificate certified/certificate.json");
    let round =
        job("label, one round, 1 M rows", 1_000_000, "label large.csv --score a --alpha 0.05 --out pool");
    ratio("times calibrate's time", Some(round / ours));

    let domains: Vec<_> = (0..190).map(|domain| format!("d{domain} = 1")).collect();
    std::fs::write("domains.toml", format!("workload.domains = {{ {} }}", domains.join(", "))).unwrap();
    let whole = job("calibrate, 190 domains", 0, "calibrate domains.toml");
    let each = job("calibrate, 190 domains, --per-domain", 0, "calibrate domains.toml --per-domain");
    ratio("times the time without it", Some(each / whole));
    write_table("large.csv", 10_000_000, seed);
    job("calibrate, 10 M rows, one score", 10_000_000, "calibrate large.csv --score a");
}

/// The same rows as `large.csv`, which took `csv_seconds`, in each format that polars can write.
fn other_formats(csv_seconds: f64) {
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let writers = [
        ("large.jsonl", "write_ndjson(f)"),
        ("large.json", "write_json(f)"),
        ("large.parquet", "write_parquet(f)"),
        ("large.csv.gz", "write_csv(gzip.open(f, 'wb', 1))"),
    ];
    for (file, writer) in writers {
        let script = format!("import gzip, polars; f = '{file}'; polars.read_csv('large.csv').{writer}");
        let time = output(&format!("'{python}' -c \"{script}\""))
            .map(|_| job(&format!("calibrate, {file}"), 1_000_000, &format!("calibrate {file} --score a")));
        let per_byte = time.map(|time| time / size(file) / (csv_seconds / size("large.csv")));
        ratio("times CSV's time for a stored byte", per_byte);
    }
}

/// Saves `chain` again as a thousand pages.
fn write_pages() {
    let chain: serde_json::Value = serde_json::from_slice(&std::fs::read("chain").unwrap()).unwrap();
    let events = chain["events"].as_array().expect("a chain has events");
    std::fs::create_dir("pages").unwrap();
    for (number, page) in events.chunks(events.len() / 1000).enumerate() {
        let page = serde_json::json!({"events": page, "count": page.len()});
        std::fs::write(format!("pages/{number:04}.json"), page.to_string()).unwrap();
    }
}

fn ledgers(seed: u64) {
    for (name, decisions) in [("2 M", 2_000_000), ("200,000", 200_000)] {
        let write = job(
            &format!("run --ledger, {name}"),
            decisions,
            &format!("run --seed {seed} --decisions {decisions} --ledger l"),
        );
        let openssl = seconds("openssl dgst -sha256 l");
        ratio("times openssl's time", openssl.map(|openssl| write / openssl));
        let replay = job(&format!("replay, {name}"), decisions, "replay l");
        ratio("times openssl's time", openssl.map(|openssl| replay / openssl));
        ratio("MB/s", Some(size("l") / replay / 1e6));
    }
    for shape in ["event", "attestation", "civic", "csv", "parquet"] {
        job(
            &format!("export as {shape}, 200,000"),
            200_000,
            &format!("export l --format {shape} --out {shape}"),
        );
    }
    for (file, fixture) in [("broker", "services/attestations.jsonl"), ("cases", "cases.jsonl")] {
        let text = std::fs::read_to_string(format!("{ROOT}/fixtures/{fixture}")).unwrap();
        std::fs::write(file, text.repeat(500_000 / text.lines().count())).unwrap();
    }
    for (shape, records) in
        [("event", 200_000), ("attestation", 200_000), ("civic", 200_000), ("broker", 500_000)]
    {
        let time = job(&format!("replay of {shape} records"), records, &format!("replay {shape}"));
        ratio("MB/s", Some(size(shape) / time / 1e6));
    }
    job("decide, 500,000", 500_000, "decide cases");
    let chain = baseline("verify_chain_python.py make 500000 chain").and_then(|line| output(&line));
    let ours = chain.map(|_| job("replay, Civic chain of 500,000", 500_000, "replay chain"));
    let theirs = baseline("verify_chain_python.py check chain").and_then(|line| seconds(&line));
    ratio("times the speed of verify_chain_python.py", theirs.zip(ours).map(|(theirs, ours)| theirs / ours));
    if let Some(whole) = ours {
        write_pages();
        ratio(
            "times one file's time",
            Some(job("replay, that chain in 1,000 pages", 500_000, "replay pages") / whole),
        );
    }
}

fn server_and_small_inputs() {
    let mut server = command(&format!("'{DVASIM}' serve --port 0")).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let url = line.split(' ').nth(2).expect("the server says where it listens").trim_end_matches('.');
    std::fs::write(
        "post.lua",
        r#"wrk.method = "POST"; wrk.body = '{"prompt":"Summarise the minutes of this meeting"}'"#,
    )
    .unwrap();
    let [health, deliberate] = [format!("{url}/health"), format!("-s post.lua {url}/v1/memt/deliberate")]
        .map(|target| {
            let report = output(&format!("wrk -t1 -c64 -d4s {target}"))
                .filter(|report| !report.contains("Non-2xx"))?;
            report.split_once("Requests/sec:")?.1.split_whitespace().next()?.parse::<f64>().ok()
        });
    println!("serve, under wrk with 64 connections");
    ratio("deliberate, requests a second", deliberate);
    ratio(
        "times the health check's rate",
        deliberate.zip(health).map(|(deliberate, health)| deliberate / health),
    );

    for arguments in [
        "run --decisions 1000 --shard 1/1 --out shard",
        "merge shard",
        "run --trace",
        "ask hello",
        "calibrate --decisions 10000",
        "calibrate small.csv --score a",
        &format!("calibrate small.csv {ENGINES}"),
        &format!("fit small.csv {ENGINES}"),
        "compare builtin:default builtin:hardened --decisions 10000",
        "sweep --vary mocks.correlation=0.1,0.5 --decisions 10000 --out sweep",
        "learn --decisions 10000",
        "label small.csv --score a --alpha 0.1 --out small-pool",
        &format!("decide '{ROOT}/fixtures/cases.jsonl'"),
        &format!("test '{ROOT}/scenarios'"),
        &format!("replay '{ROOT}/fixtures/services' --out audit"),
        &format!("export '{ROOT}/fixtures/format-1/ledger.jsonl' --format event"),
        &format!("conform --url {url}"),
    ] {
        job(&format!("small: {:.44}", arguments.replace(ROOT, ".")), 0, arguments);
    }
    server.kill().unwrap();
    server.wait().unwrap();
}

fn main() {
    let seed = std::env::var("BENCH_SEED").map_or(7, |seed| seed.parse().expect("BENCH_SEED is a number"));
    let part = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    write_table("small.csv", 5000, seed);
    let parts: [(_, fn(u64)); 4] = [
        ("simulation", simulation),
        ("calibration", calibration),
        ("ledgers", ledgers),
        ("small", |_| server_and_small_inputs()),
    ];
    parts.iter().filter(|(name, _)| name.contains(&part)).for_each(|(_, measure)| measure(seed));
}
