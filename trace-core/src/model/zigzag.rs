//! Zigzag coding, which gives small unsigned numbers to signed numbers near zero: 0, -1, 1, -2 become 0, 1, 2, 3.

#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
