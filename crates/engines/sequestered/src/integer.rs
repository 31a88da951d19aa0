//! Whole numbers in constant time. A processor's own division is quicker for some operands than others.

use cmov::Cmov;

/// A conditional move, since compilers turn masks back into branches.
#[inline(always)]
pub(crate) fn select(condition: bool, then: i64, otherwise: i64) -> i64 {
    let mut chosen = otherwise as u64;
    chosen.cmovnz(&(then as u64), condition.into());
    chosen as i64
}

#[inline(always)]
pub(crate) fn min(a: i64, b: i64) -> i64 {
    select(a < b, a, b)
}

#[inline(always)]
pub(crate) fn max(a: i64, b: i64) -> i64 {
    select(a < b, b, a)
}

#[inline(always)]
pub(crate) fn abs(a: i64) -> i64 {
    negate_if(a < 0, a)
}

#[inline(always)]
pub(crate) fn negate_if(condition: bool, a: i64) -> i64 {
    select(condition, a.wrapping_neg(), a)
}

/// The quotient rounded down, and a remainder with the sign of `b`.
pub(crate) fn divide(a: i64, b: i64) -> (i64, i64) {
    let (quotient, rest) = long_division(0, abs(a) as u64, abs(b) as u64, u64::BITS);
    let is_negative = a ^ b < 0;
    let quotient =
        negate_if(is_negative, quotient as i64).wrapping_sub((is_negative & (rest != 0)).into());
    (quotient, a.wrapping_sub(quotient.wrapping_mul(b)))
}

/// The quotient by a positive divisor, with halves rounded away from zero.
pub(crate) fn round(a: i64, divisor: i64) -> i64 {
    let dividend = (abs(a) as u64).wrapping_add(divisor as u64 / 2);
    negate_if(a < 0, long_division(0, dividend, divisor as u64, u64::BITS).0 as i64)
}

/// Brings down the first `count` bits of `digits` behind `rest`, one at a time. Returns as many bits of
/// the quotient, and what is left. `rest` must be below the divisor, and that at most `2^63`.
#[inline(always)]
pub(crate) fn long_division(
    mut rest: u64,
    mut digits: u64,
    divisor: u64,
    count: u32,
) -> (u64, u64) {
    let mut quotient = 0;
    for _ in 0..count {
        (rest, digits) = (rest << 1 | digits >> 63, digits << 1);
        let (less, borrowed) = rest.overflowing_sub(divisor);
        rest = select(borrowed, rest as i64, less as i64) as u64;
        quotient = quotient << 1 | u64::from(!borrowed);
    }
    (quotient, rest)
}
