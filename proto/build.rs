//! Generates the gRPC code and the JSON mapping from the one `.proto` file.

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=quoth");
    let descriptors = protox::compile(["quoth/v1/quoth.proto"], ["."])?;
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .build(&[".quoth"])?;
    let has_grpc = cfg!(feature = "grpc");
    let builder = tonic_prost_build::configure().build_client(has_grpc).build_server(has_grpc);
    builder.bytes(".").compile_fds(descriptors)?;
    Ok(())
}
