//! Tokens that are known by their own text, whatever they are called.

/// Prefixes that ordinary words do not have: GitHub's, GitLab's, Slack's, Stripe's, Google's and a JWT's.
const DISTINCT_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxa-",
    "xoxb-",
    "xoxp-",
    "xoxs-",
    "xapp-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "AIza",
    "ya29.",
    "eyJ",
];
/// Prefixes that names of files have too, such as `hf_models`. A token goes on with random characters.
const COMMON_PREFIXES: &[&str] =
    &["hf_", "sk-", "gsk_", "npm_", "pypi-", "nvapi-", "dckr_pat_", "wandb_v1_", "AKIA", "ASIA"];
/// A token has at least this many characters after a distinct prefix.
const MIN_BODY: usize = 10;
/// So many letters and digits in a row are taken for random.
const MIN_RANDOM_STRETCH: usize = 16;
/// How far a random stretch is looked for. The bound keeps a scan linear.
const LOOKAHEAD: usize = 96;
/// So many bytes after `-----BEGIN ` say what a PEM block holds.
const MAX_PEM_LABEL: usize = 32;

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

/// The length of the token or private key with which `text` starts, if it does.
pub fn token_length(text: &[u8]) -> Option<usize> {
    if let Some(rest) = text.strip_prefix(b"-----BEGIN ") {
        let label = rest.get(..MAX_PEM_LABEL).unwrap_or(rest);
        let is_private_key = label.windows("PRIVATE".len()).any(|word| word == b"PRIVATE");
        return is_private_key.then_some(text.len());
    }
    let mut prefixes = DISTINCT_PREFIXES.iter().chain(COMMON_PREFIXES);
    let prefix = prefixes.find(|prefix| text.starts_with(prefix.as_bytes()))?;
    let rest = text.get(prefix.len()..)?;
    let body = rest.get(..LOOKAHEAD).unwrap_or(rest).split(|byte| !is_token_byte(byte)).next()?;
    let is_token = if DISTINCT_PREFIXES.contains(prefix) {
        body.len() >= MIN_BODY
    } else {
        body.split(|byte| !byte.is_ascii_alphanumeric()).any(|stretch| stretch.len() >= MIN_RANDOM_STRETCH)
    };
    if !is_token {
        return None;
    }
    // A JWT's parts are joined by dots.
    let body_length = rest.iter().take_while(|&byte| is_token_byte(byte) || *byte == b'.').count();
    Some(prefix.len() + body_length)
}
