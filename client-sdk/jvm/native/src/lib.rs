//! The native methods of `quoth.Native`. Arguments and results are JSON in UTF-8.
//!
//! Java names clients and calls by number, so it holds no pointer. A panic becomes an exception,
//! and no thread of this library ever runs Java's code.

#![allow(unsafe_code)]

mod calls;

use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault as Throw;
use jni::objects::{JByteArray, JClass};

use calls::CALLS;

type Done<T> = Result<T, jni::errors::Error>;

/// Makes a client of the `quoth.toml` at this path, and says how that ended.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_open<'a>(
    mut env: EnvUnowned<'a>,
    _: JClass<'a>,
    client: i64,
    path: JByteArray<'a>,
) -> JByteArray<'a> {
    env.with_env(|env| -> Done<_> {
        let ended = CALLS.open(client, &String::from_utf8_lossy(&env.convert_byte_array(path)?));
        env.byte_array_from_slice(&ended)
    })
    .resolve::<Throw>()
}

/// Forgets a client. Its calls go on.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_close(mut env: EnvUnowned, _: JClass, client: i64) {
    env.with_env(|_| Done::Ok(client).map(|it| CALLS.close(it))).resolve::<Throw>();
}

/// Starts a call in the background.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_start<'a>(
    mut env: EnvUnowned<'a>,
    _: JClass<'a>,
    client: i64,
    call: i64,
    request: JByteArray<'a>,
) {
    env.with_env(|env| env.convert_byte_array(request).map(|it| CALLS.start(client, call, it)))
        .resolve::<Throw>();
}

/// Stops a call, unless it has ended.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_cancel(mut env: EnvUnowned, _: JClass, call: i64) {
    env.with_env(|_| Done::Ok(call).map(|it| CALLS.cancel(it))).resolve::<Throw>();
}

/// Waits until some call has ended, and gives its number.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_awaitEnd(mut env: EnvUnowned, _: JClass) -> i64 {
    env.with_env(|_| Done::Ok(CALLS.await_end())).resolve::<Throw>()
}

/// Says how a call ended, once. It is empty for one that was cancelled.
#[unsafe(no_mangle)]
pub extern "system" fn Java_quoth_Native_take<'a>(
    mut env: EnvUnowned<'a>,
    _: JClass<'a>,
    call: i64,
) -> JByteArray<'a> {
    env.with_env(|env| env.byte_array_from_slice(&CALLS.take(call))).resolve::<Throw>()
}
