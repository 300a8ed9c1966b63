//! Which names of options, variables and fields stand for a secret.

/// Words that mean a secret wherever they are in a name, also run together with another, as in `PGPASSWORD`.
const CERTAIN_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "apikeys",
    "accesskey",
    "accountkey",
    "privatekey",
    "secretkey",
    "accesstoken",
    "apitoken",
    "authtoken",
    "authkey",
    "storepass",
    "keypass",
];
/// Words that mean a secret at the end of a name, unless an [`ORDINARY_QUALIFIERS`] word comes just before.
const LIKELY_LAST_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "credentials",
    "creds",
    "jwt",
    "key",
    "pass",
    "pat",
    "pw",
    "pwd",
    "secrets",
];
/// Words that make a token one of a language model, a key one of a table, and a pass one over data.
const ORDINARY_QUALIFIERS: &str = "backward bos cache cls column data dict end eos first foreign forward group image \
    index input join label last mask max metric min multi next num output pad partition per primary public render \
    row second sep single sort special start stop target text two unk";
/// A name that ends in one of these is about a secret, and its value is none: `--password-file`.
const DESCRIPTIVE_LAST_WORDS: &str =
    "dir env fd file format len length method mode name path policy prompt size stdin type var";
/// An option that starts with one of these takes no value: `--no-password`.
const SWITCH_FIRST_WORDS: &str = "ask no prompt skip without";

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Ordinary,
    /// The name has ordinary meanings too, as `--key` and `--pass` have.
    Likely,
    Certain,
}

impl Secrecy {
    /// The secrecy of the name of an option, a variable or a field.
    pub fn of(name: &str) -> Self {
        let words = words_in(name);
        let Some(first) = words.first() else { return Self::Ordinary };
        let Some((last, before)) = words.split_last() else { return Self::Ordinary };
        if is_listed(SWITCH_FIRST_WORDS, first) || is_listed(DESCRIPTIVE_LAST_WORDS, last) {
            return Self::Ordinary;
        }
        // Pairs are tried too, so that `api_key` is found as `apikey` is.
        let is_certain = |text: &str| CERTAIN_ENDINGS.iter().any(|ending| text.ends_with(ending));
        if words.iter().any(|word| is_certain(word))
            || words.windows(2).any(|pair| is_certain(&pair.concat()))
        {
            return Self::Certain;
        }
        let is_qualified = before.last().is_some_and(|word| is_listed(ORDINARY_QUALIFIERS, word));
        let is_likely = last.ends_with("token") || LIKELY_LAST_WORDS.contains(&last.as_str());
        if is_likely && !is_qualified { Self::Likely } else { Self::Ordinary }
    }

    /// The secrecy of a parameter in a URL's query, where a signature grants access too.
    pub fn of_query_parameter(name: &str) -> Self {
        let words = words_in(name);
        if words.last().is_some_and(|last| is_listed("sig signature sessionid", last)) {
            return Self::Certain;
        }
        Self::of(name)
    }

    /// Whether this value of such a name is to be masked.
    pub fn covers(self, value: &str) -> bool {
        let is_switch =
            ["", "true", "false", "none", "null"].iter().any(|word| value.eq_ignore_ascii_case(word));
        let is_small_number = value.len() <= 3 && value.bytes().all(|byte| byte.is_ascii_digit());
        match self {
            Self::Ordinary => false,
            Self::Likely => !is_switch && !is_small_number,
            Self::Certain => !is_switch,
        }
    }
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

/// Whether a word is the next option, and so no value. A password may start with one dash.
pub fn is_option(word: &str) -> bool {
    match word.as_bytes() {
        [b'-'] | [b'-', _] => true,
        [b'-', b'-', next, ..] => next.is_ascii_alphabetic(),
        _ => false,
    }
}

/// Whether this is curl's `--user name:password`. Docker's `--user 1000:1000` is not.
pub fn is_login(option: &str, value: &str) -> bool {
    let has_password =
        || value.contains(':') && !value.bytes().all(|byte| byte == b':' || byte.is_ascii_digit());
    // `python -u train.py:main` names a function.
    takes_login(option) && has_password() && !value.contains(".py:")
}

/// Whether an option's value may be `name:password`.
pub fn takes_login(option: &str) -> bool {
    ["-u", "--user", "--proxy-user"].contains(&option)
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The words of a name in lower case, without digits: `--dbPassword_2` has `db` and `password`.
fn words_in(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    let same_word = |left: &u8, right: &u8| {
        let starts_capital = left.is_ascii_lowercase() && right.is_ascii_uppercase();
        left.is_ascii_alphabetic() && right.is_ascii_alphabetic() && !starts_capital
    };
    for word in name.as_bytes().chunk_by(same_word) {
        if word.iter().all(u8::is_ascii_alphabetic) {
            words.push(String::from_utf8_lossy(word).to_ascii_lowercase());
        }
    }
    words
}
