package push

import (
	"encoding/binary"
	"slices"

	"github.com/google/go-tpm/tpm2"
)

const (
	banksInSelection = 16
	bankBytes        = 8
	digestsInList    = 8
	digestBytes      = 64
)

// pcrFile is what tpm2_quote writes: a TPML_PCR_SELECTION and some TPML_DIGESTs, as they lie in a little-endian machine's memory.
func pcrFile(pcrs []uint, values [][]byte) []byte {
	order := binary.LittleEndian
	padded := func(content []byte, size int) []byte { return append(content, make([]byte, size-len(content))...) }

	bitmap := tpm2.PCClientCompatible.PCRs(pcrs...)
	bank := append(append(order.AppendUint16(nil, uint16(tpm2.TPMAlgSHA256)), byte(len(bitmap))), bitmap...)
	file := append(order.AppendUint32(nil, 1), padded(bank, banksInSelection*bankBytes)...)

	lists := slices.Collect(slices.Chunk(values, digestsInList))
	file = order.AppendUint32(file, uint32(len(lists)))
	for _, list := range lists {
		var digests []byte
		for _, value := range list {
			digests = append(digests, padded(append(order.AppendUint16(nil, uint16(len(value))), value...), 2+digestBytes)...)
		}
		file = append(order.AppendUint32(file, uint32(len(list))), padded(digests, digestsInList*(2+digestBytes))...)
	}
	return file
}
