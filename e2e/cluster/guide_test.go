//go:build cluster

package cluster

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	registry = "registry.lab/quoth"
	// labImages are the values for a cluster that has no registry.
	labImages = "--set=global.image.pullPolicy=Never,gateway.image=envoy:lab,valkey.image=valkey:lab"
)

// followGuide runs the shell blocks of one section of a page, in a folder. The replacements, in pairs, fill its placeholders.
func followGuide(t *testing.T, folder, page, heading string, replacements ...string) {
	t.Helper()
	_, section, _ := strings.Cut(read(t, "docs/platform/"+page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)( *)```sh(\n.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(block[2], "\n"+block[1], "\n"))
	}
	script := strings.Join(blocks, "")
	for i := 0; i < len(replacements); i += 2 {
		expect(t, script, replacements[i])
	}
	// A server that the script leaves running would keep a pipe open, so the output goes to a file.
	output := folder + "/guide.log"
	_, err := try("", "bash", "-euo", "pipefail", "-c", "cd "+folder+"; exec >"+output+" 2>&1\n"+strings.NewReplacer(replacements...).Replace(script))
	if err != nil {
		t.Fatalf("%v: %s", err, read(t, output))
	}
}

func repository(t *testing.T) string {
	root, err := os.Getwd()
	check(t, err)
	return root
}
