//! The attester's protocol.

use quoth_wire::{Channel, Control, Frame};

use crate::fixtures::SCHEMES;

pub fn seeds() -> Vec<Vec<u8>> {
    vec![SCHEMES.read("attester.frames")]
}

pub fn run(input: &[u8]) -> bool {
    let _ = reading(input).receive_messages();
    let mut channel = reading(input);
    while !channel.input.is_empty() {
        let Ok(frame) = channel.receive() else { return false };
        // Timings are floats, whose last digit JSON may round.
        if let Frame::Control(control) = &frame
            && !matches!(control, Control::Attested(_))
        {
            channel.output.clear();
            channel.send(control).unwrap();
            assert_eq!(reading(&channel.output).receive().unwrap(), frame);
        }
    }
    true
}

fn reading(input: &[u8]) -> Channel<&[u8], Vec<u8>> {
    Channel { input, output: Vec::new() }
}
