//! IEEE 754 doubles in constant time, rounded to the nearest with ties to even.
//!
//! Processors take longer over subnormal numbers and over some quotients, so this uses their integer
//! instructions alone. Every case is computed, and conditional moves pick the one that applies. A
//! double is held as its bits.

use crate::integer::{self, long_division, max, min, negate_if, select};

pub(crate) const SIGN: i64 = i64::MIN;
const FRACTION_BITS: i64 = 52;
const INFINITY: i64 = 0x7ff << FRACTION_BITS;
const NAN: i64 = f64::NAN.to_bits() as i64;
const ONE: i64 = 1f64.to_bits() as i64;
const BIAS: i64 = 1023;

/// A finite magnitude is `significand * 2^exponent`, and the significand has 53 bits unless it is 0.
struct Unpacked {
    significand: i64,
    exponent: i64,
    is_zero: bool,
    is_infinite: bool,
    is_nan: bool,
}

pub(crate) fn from_integer(a: i64) -> i64 {
    pack(a & SIGN, integer::abs(a) as u64, 0)
}

pub(crate) fn add(a: i64, b: i64) -> i64 {
    // These many low bits keep what the smaller operand loses as it is aligned.
    const GUARD: i64 = 9;
    let is_swapped = a & !SIGN < b & !SIGN;
    let (a, b) = (select(is_swapped, b, a), select(is_swapped, a, b));
    let (large, small, is_difference) = (unpack(a), unpack(b), a ^ b < 0);
    let aligned = shift_right((small.significand << GUARD) as u64, large.exponent - small.exponent);
    let sum = (large.significand << GUARD) + negate_if(is_difference, aligned as i64);
    let sign = select(sum == 0, a & b, a) & SIGN;
    let finite = pack(sign, sum as u64, large.exponent - GUARD);
    let is_nan = large.is_nan | (small.is_infinite & is_difference);
    select(is_nan, NAN, select(large.is_infinite, a, finite))
}

pub(crate) fn multiply(a: i64, b: i64) -> i64 {
    // The product has up to 106 bits, of which this many are dropped to fit a word.
    const DROPPED: i64 = 43;
    let (sign, a, b) = ((a ^ b) & SIGN, unpack(a), unpack(b));
    let product = u128::from(a.significand as u64) * u128::from(b.significand as u64);
    let kept = (product >> DROPPED) as u64 | u64::from((product as u64) << (64 - DROPPED) != 0);
    let finite = pack(sign, kept, a.exponent + b.exponent + DROPPED);
    let is_infinite = a.is_infinite | b.is_infinite;
    let is_nan = a.is_nan | b.is_nan | (is_infinite & (a.is_zero | b.is_zero));
    select(is_nan, NAN, select(is_infinite, sign | INFINITY, finite))
}

pub(crate) fn divide(a: i64, b: i64) -> i64 {
    // Enough bits of the quotient to round by, with one to spare for whether it was exact.
    const BITS: u32 = 58;
    let (sign, a, b) = ((a ^ b) & SIGN, unpack(a), unpack(b));
    let (quotient, rest) = long_division(a.significand as u64, 0, 2 * b.significand as u64, BITS);
    let finite =
        pack(sign, quotient | u64::from(rest != 0), a.exponent - b.exponent + 1 - i64::from(BITS));
    let is_nan = a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_infinite & b.is_infinite);
    let is_infinite = a.is_infinite | b.is_zero;
    select(is_nan, NAN, select(is_infinite, sign | INFINITY, select(b.is_infinite, sign, finite)))
}

/// To a whole number, with halves rounded away from zero.
pub(crate) fn round(a: i64) -> i64 {
    let (magnitude, sign) = (a & !SIGN, a & SIGN);
    let exponent = (magnitude >> FRACTION_BITS) - BIAS;
    let one = 1 << min(max(FRACTION_BITS - exponent, 0), FRACTION_BITS);
    let rounded = magnitude.wrapping_add(one >> 1) & -one;
    sign | select(exponent < 0, select(exponent == -1, ONE, 0), rounded)
}

/// 1 if the relation holds, which it never does with a NaN.
#[inline(always)]
pub(crate) fn compare(a: i64, b: i64, relation: fn(&i64, &i64) -> bool) -> i64 {
    let ordered = |it: i64| negate_if(it < 0, it & !SIGN);
    let has_nan = (a & !SIGN > INFINITY) | (b & !SIGN > INFINITY);
    select(has_nan, 0, relation(&ordered(a), &ordered(b)).into())
}

#[inline(always)]
fn unpack(a: i64) -> Unpacked {
    let (magnitude, biased) = (a & !SIGN, (a & !SIGN) >> FRACTION_BITS);
    // A subnormal has the exponent of the smallest normal number, and no leading 1.
    let significand = magnitude - ((max(biased, 1) - 1) << FRACTION_BITS);
    let shift = leading_zeros(significand as u64) - (63 - FRACTION_BITS);
    Unpacked {
        significand: significand << shift,
        exponent: max(biased, 1) - BIAS - FRACTION_BITS - shift,
        is_zero: magnitude == 0,
        is_infinite: magnitude == INFINITY,
        is_nan: magnitude > INFINITY,
    }
}

/// The double nearest to `significand * 2^exponent`. If that is inexact, the significand's lowest bit
/// must be set, and must lie at least two places below the last that the double keeps.
#[inline(always)]
fn pack(sign: i64, significand: u64, exponent: i64) -> i64 {
    const DROPPED: i64 = 63 - FRACTION_BITS;
    const HALF: u64 = 1 << (DROPPED - 1);
    let shift = leading_zeros(significand);
    let biased = exponent - shift + 63 + BIAS;
    let aligned = shift_right(significand << shift, 1 - biased);
    let (kept, rest) = (aligned >> DROPPED, aligned & (2 * HALF - 1));
    let rounded = kept + ((rest + (kept & 1) + HALF - 1) >> DROPPED);
    // The leading 1, and any carry from rounding, are added to the exponent.
    let magnitude = ((min(max(biased, 1), 0x7fe) - 1) << FRACTION_BITS) + rounded as i64;
    sign | select(significand == 0, 0, select(biased > 0x7fe, INFINITY, magnitude))
}

/// Shifts by a distance that is taken to be from 0 to 63, and sets the lowest bit if any 1 is lost.
#[inline(always)]
fn shift_right(word: u64, distance: i64) -> u64 {
    let distance = min(max(distance, 0), 63);
    let kept = word >> distance;
    kept | u64::from(kept << distance != word)
}

/// Without an instruction for it, the count for 0 would take a branch. So that gives 63.
#[inline(always)]
fn leading_zeros(word: u64) -> i64 {
    (word | 1).leading_zeros().into()
}
