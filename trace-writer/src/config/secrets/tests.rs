//! In these tables, `|` separates arguments, and each secret is between `«` and `»`.

use std::time::{Duration, Instant};

use super::masked;

fn words(line: &str) -> Vec<String> {
    line.split('|').map(String::from).collect()
}

#[track_caller]
fn check(lines: &[&str]) {
    for line in lines {
        let given = line.replace(['«', '»'], "");
        let pieces = line.split(['«', '»']).enumerate();
        let wanted: String =
            pieces.map(|(index, piece)| if index % 2 == 1 { "***" } else { piece }).collect();
        assert_eq!(masked(&words(&given)), words(&wanted));
    }
}

#[test]
fn values_with_a_secret_name_are_masked() {
    check(&[
        "app|--token=«x»|--api-key|«y»|input.txt",
        "env|PASSWORD=«two words; more»|PGPASSWORD=«1»|HF_TOKEN=«x»|MYSQL_PWD=«/x»|app",
        "java|-Ddb.password=«x»|-DclientSecret=«é€»|+trainer.wandb_key=«x»",
        "app|--password|«-starts-with-a-dash»|-passwd|«x»|--key|«0123abcd»|--pass|«1234»",
        "app|SECRET_KEY_BASE=«x»|API_KEY_2=«x»|--AWS_SECRET_ACCESS_KEY|«a/b+c»",
        "aws|configure|set|aws_secret_access_key|«x»",
        "srun|--export=ALL,TOKEN=«x»|--conf=spark.password=«x»",
        "curl|-u|«me:x»|--user=«me:x»|-H|Authorization: «Bearer x»|-H|X-Api-Key:«x»|-H|Cookie: «a=1; b=2»",
        "mpiexec|-genv|HF_TOKEN|«x»|python|-u|train.py:main|--authkey|«x»|-storepass|«x»",
        "app|Server=db;Password=«x»;Timeout=3",
    ]);
}

#[test]
fn tokens_are_known_by_their_shape() {
    // Built from pieces, so that no scanner of repositories takes them for real.
    let random = "a1B2c3D4e5F6g7H8i9J0";
    for prefix in
        ["hf_", "ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-", "sk-ant-api03-", "xoxb-1-", "AIza"]
    {
        check(&[&format!("app|«{prefix}{random}»|--login=«{prefix}{random}»,next|run.«{prefix}{random}»")]);
    }
    check(&[
        &format!("app|«AKIA{}»", "Q7".repeat(8)),
        &format!("app|«eyJ{random}.eyJ{random}.{random}-_»|next"),
        &format!("app|x.«hf_{random}.password=y»"),
        &format!("app|«-----BEGIN RSA {} KEY-----\n{random}\n»", "PRIVATE"),
    ]);
}

#[test]
fn credentials_in_urls_are_masked() {
    check(&[
        "app|postgres://«me:x»@db:5432/name|--url=redis://«:x»@cache|https://«token»@example.org/a.git",
        "app|amqp://«me:p@ss»@host/|s3://«id:a/b+c»@bucket/key|mongodb://«me:a#b?c»@host",
        "app|https://example.org/a?page=2&access_token=«x»&sig=«y»#top|https://h/?X-Amz-Signature=«x»&key=«abcd»",
        "app|root:«x»@tcp(db:3306)/name|http://«a:b»@one,http://«c:d»@two",
    ]);
}

#[test]
fn secrets_inside_scripts_and_json_are_masked() {
    check(&[
        "sh|-c|TOKEN=«x» ./app --password «y» --steps 3; echo done",
        "bash|-lc|export API_KEY='«a b»' && app --secret \"«a \\\" b»\" --token=«a\\ b'c d'» next",
        "sh|-c|curl -H \"Authorization: «Basic eDp5»\" -u '«me:x y»' https://«a:b»@host -H 'Accept: text'",
        "sh|-c|true &&PASSWORD=«a#b» app --token \\\n «x» \"DB_PASS=«a b»\" next",
        r#"app|{"user": "me", "password": "«a\"b»", "db": {"apiKey":"«x»", "secret": «12345», "n": 2}}"#,
        r#"app|--config={'token': '«x»', 'credentials': {'password': '«y»'}, 'api_keys': [«'a', 'b'»]}"#,
        r#"sh|-c|app "{\"password\": \"«a\\\"b»\", \"n\": 1}""#,
        r#"app|["--token", "«x»", "--steps", "3"]|--header=Bearer «x»"#,
        "python|-c|login(token='«x»' ); os.environ['HF_TOKEN'] = '«y»'; password = \"«z»\"",
        "app|user: me\npassword: «a b»\nsteps: 3",
        "sh|-c|app --password \"«never closed»",
    ]);
}

#[test]
fn ordinary_arguments_stay() {
    check(&[
        "app|--max-tokens|512|--tokenizer|gpt2|--keyframes|3|--passes|2|-p|4|--max_new_tokens=20",
        "app|--eos-token|</s>|--pad_token=[PAD]|--sort-key|name|--key=2|-pass|1|--use-auth-token|True",
        "app|--password-file|pw.txt|--key-path=/etc/key|--no-password|input|--token|--verbose|--secret|-v",
        "app|--monkey|x|--bypass|x|--author|me|--keyspace=a|--compass=north|--token-budget|9000|--password=",
        "env|PWD=/home/me|OMP_NUM_THREADS=4|cat|password.c|main.c|token|out.txt|data/key=abc/part",
        "python|-u|train.py|hf_dataset_preprocessing.py|sk-learn-benchmark-2024|task-0123456789abcdefgh|ASIA_2020",
        "app|ssh://git@host/a.git|http://auth:8080/a@b?page=2|me@host:path|http://[::1]:80/@x|file:///a/b@c",
        "docker|-u|1000:1000|--user=0:0|ubuntu:24.04@sha256:0123|Token::parse|0123456789abcdef0123456789abcdef",
        r#"sh|-c|app --max-tokens 512 --token --verbose '{"max_tokens": 5, "token": null}' é€"#,
        "",
    ]);
}

/// Pieces that make the scan look ahead.
const PIECES: [&str; 26] = [
    "://", "://a:b/", "a:", "@", "key", "token=", "key=1 ", "--token ", "-u ", "-u=", "\"", "'", "\\", " ",
    "sk-", "-", "eyJ", "é", "{", "[", "?", "&", "\"key\":", "key:", "]", "0:",
];

#[test]
fn time_is_linear() {
    let time = |piece: &str, bytes: usize| {
        let command = ["-c".into(), piece.repeat(bytes / piece.len())];
        let once = |_| {
            let start = Instant::now();
            masked(&command);
            start.elapsed()
        };
        (0..3).map(once).min().unwrap()
    };
    // Sixteen times the input takes 256 times as long in a quadratic scan.
    for piece in PIECES {
        let allowed = time(piece, 8 << 10) * 80 + Duration::from_millis(500);
        assert!(time(piece, 128 << 10) < allowed, "{piece}");
    }
}

#[test]
fn any_text_keeps_what_precedes_it_and_loses_the_token_after_it() {
    let token = format!("ghp_{}", "Z".repeat(20));
    for first in PIECES {
        for second in PIECES {
            for third in PIECES {
                let shown = masked(&["-c".into(), format!("start {first}{second}{third} {token}")]).concat();
                assert!(
                    shown.starts_with("-cstart ") && shown.contains("***") && !shown.contains('Z'),
                    "{shown}"
                );
            }
        }
    }
}
