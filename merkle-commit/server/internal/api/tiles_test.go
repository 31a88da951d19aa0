package api

import (
	"strings"
	"testing"
)

func TestOnlyTilesUnderTheCheckpointAreServed(t *testing.T) {
	const size = 1000*256 + 5
	for path, expected := range map[string]bool{
		"entries/000":            true,
		"entries/999.p/255":      true,
		"entries/x001/000.p/5":   true,
		"entries/x001/000.p/6":   false,
		"entries/x001/000":       false,
		"entries/x001/001.p/1":   false,
		"0/x001/000.p/5":         true,
		"1/002":                  true,
		"1/003.p/232":            true,
		"1/003.p/233":            false,
		"2/000.p/3":              true,
		"2/000.p/4":              false,
		"3/000.p/1":              false,
		"63/000":                 false,
		"0/000.p/0":              false,
		"0/000.p/256":            false,
		"0/000.p":                false,
		"0/":                     false,
		"0/../../.state/version": false,
		"../000":                 false,
	} {
		row, position, _ := strings.Cut(path, "/")
		tile, served := parseTile(row, position, size)
		if served != expected || served && tile.Path() != "tile/"+path {
			t.Errorf("%s gave %q, %t", path, tile.Path(), served)
		}
	}
}
