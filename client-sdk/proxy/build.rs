//! Generates the gRPC service.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto/quoth/proxy");
    let descriptors = protox::compile(["quoth/proxy/v1/proxy.proto"], ["../../proto"])?;
    Ok(tonic_prost_build::configure().build_client(false).compile_fds(descriptors)?)
}
