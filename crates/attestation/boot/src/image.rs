//! A unified kernel image: systemd's boot stub, with the kernel and its files as further sections.

use goblin::pe::PE;
use goblin::pe::options::ParseOptions;
use quoth_merkle_commit::Digest;

use crate::BootError;

const STUB: &[u8] = b"#### LoaderInfo: systemd-stub 252";
/// The image's sections, in the order in which the stub measures them.
const SECTIONS: [&str; 4] = [".linux", ".osrel", ".cmdline", ".initrd"];
/// Sections that are refused, since the stub would act on them and change what the kernel measures.
const FOREIGN_SECTIONS: [&str; 4] = [".splash", ".dtb", ".pcrsig", ".pcrpkey"];

/// A measurement and its description.
pub type Measured = (Digest, String);

/// The parts of an image that get measured.
pub struct Image<'a> {
    whole: Digest,
    kernel: Digest,
    sections: [&'a [u8]; 4],
    command_line: &'a str,
}

impl<'a> Image<'a> {
    /// Reads a file that `make appliance` made, whether or not it was signed afterwards.
    pub fn parse(file: &'a [u8]) -> Result<Self, BootError> {
        let program = parse_program(file)?;
        let all_named = |name: &'static str| {
            program.sections.iter().filter(move |it| it.name().is_ok_and(|it| it == name))
        };
        let section = |name| {
            let mut named = all_named(name);
            let only = named.next().filter(|it| it.virtual_size <= it.size_of_raw_data)?;
            file.get(only.pointer_to_raw_data as usize..)?
                .get(..only.virtual_size as usize)
                .filter(|_| named.count() == 0)
        };
        if !section(".sdmagic").is_some_and(|magic| magic.starts_with(STUB)) {
            return Err(BootError::Stub);
        }
        if let Some(name) =
            FOREIGN_SECTIONS.into_iter().find(|name| all_named(name).next().is_some())
        {
            return Err(BootError::Image(format!(
                "it has the section {name}, which Quoth's images do not"
            )));
        }
        let [Some(kernel), Some(release), Some(command_line), Some(files)] = SECTIONS.map(section)
        else {
            return Err(BootError::Image(format!("it needs one each of {}", SECTIONS.join(", "))));
        };
        let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let text = str::from_utf8(command_line).ok().filter(is_plain);
        Ok(Self {
            whole: authenticode(&program),
            kernel: authenticode(&parse_program(kernel)?),
            sections: [kernel, release, command_line, files],
            command_line: text
                .ok_or(BootError::Image("its command line is not plain text".into()))?,
        })
    }

    /// PCR 4. The firmware measures the image, and then the kernel if the stub has it loaded.
    pub(crate) fn programs(&self) -> [Measured; 2] {
        [(self.whole, "the image".into()), (self.kernel, "the kernel in it".into())]
    }

    /// PCR 9. The kernel measures what it was given, with the command line in UTF-16.
    pub(crate) fn kernel_inputs(&self) -> Vec<Measured> {
        let options = self.command_line.encode_utf16().chain([0]).map(u16::to_le_bytes);
        vec![
            (Digest::of_parts(options), format!("the command line {:?}", self.command_line)),
            (Digest::of(self.sections[3]), "the attester, its enclaves and the drivers".into()),
        ]
    }

    /// PCR 11. The stub measures each section's name, and then its content.
    pub(crate) fn sections(&self) -> Vec<Measured> {
        let measure = |(name, content): (&str, &[u8])| {
            [
                (Digest::of_parts([name, "\0"]), format!("the name {name}")),
                (Digest::of(content), format!("that section, of {} bytes", content.len())),
            ]
        };
        SECTIONS.into_iter().zip(self.sections).flat_map(measure).collect()
    }
}

/// Checks what the hashing takes for granted: that every part is inside the file, and that a
/// signature would need no padding, which firmware does not hash if there is no signature.
fn parse_program(file: &[u8]) -> Result<PE<'_>, BootError> {
    let mut options = ParseOptions::default();
    (options.parse_imports, options.parse_resources, options.parse_tls_data) =
        (false, false, false);
    let program =
        PE::parse_with_opts(file, &options).map_err(|error| BootError::Image(error.to_string()))?;
    let length = file.len() as u64;
    let is_whole = program.header.optional_header.is_some_and(|header| {
        let headers = u64::from(header.windows_fields.size_of_headers);
        let signature = header.data_directories.get_certificate_table().map_or(0, |it| it.size);
        let ranges = program
            .sections
            .iter()
            .map(|it| [it.pointer_to_raw_data, it.size_of_raw_data].map(u64::from));
        let fields_end = u64::from(program.header.dos_header.pe_pointer) + 24 + 152;
        fields_end <= headers
            && ranges.clone().all(|[start, size]| start + size <= length)
            && headers + ranges.map(|[_, size]| size).sum::<u64>() + u64::from(signature) <= length
    });
    if !is_whole || !length.is_multiple_of(8) {
        return Err(BootError::Image("a part of it is cut short".into()));
    }
    Ok(program)
}

/// The hash of all of a program but its checksum and signatures.
fn authenticode(program: &PE) -> Digest {
    Digest::of_parts(program.authenticode_ranges())
}
