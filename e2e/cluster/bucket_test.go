//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	// Workers reach SeaweedFS through a proxy, which can hold them up.
	bucketAddress = hub + ":8333"
	seaweedURL    = "http://127.0.0.1:8334"
	bucketKeys    = "AWS_ACCESS_KEY_ID=exporter\nAWS_SECRET_ACCESS_KEY=not-a-real-secret\n"
)

// bucket is a real S3 server.
type bucket struct {
	// While gate is locked, requests wait. requests counts all that have come.
	gate     sync.RWMutex
	requests atomic.Int32
	stop     func()
}

func startBucket(t *testing.T) *bucket {
	folder := inLab("bucket")
	check(t, os.Mkdir(folder, 0o700))
	weed := exec.Command("weed", "server", "-s3", "-s3.port=8334", "-master.telemetry=false", "-ip=127.0.0.1", "-dir="+folder, "-master.volumeSizeLimitMB=16", "-volume.max=20")
	weed.Dir, weed.Env = folder, strings.Fields(bucketKeys)
	check(t, weed.Start())
	b := &bucket{}
	target, _ := url.Parse(seaweedURL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := &http.Server{Addr: bucketAddress, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		b.gate.RLock()
		defer b.gate.RUnlock()
		proxy.ServeHTTP(w, r)
	})}
	go server.ListenAndServe() //nolint:errcheck // The workers would fail.
	b.stop = func() { _, _, _ = server.Close(), weed.Process.Kill(), weed.Wait() }
	return b
}

// putAccounts makes the bucket if need be, and waits for SeaweedFS to have started.
func (b *bucket) putAccounts(t *testing.T, edition int) {
	var file strings.Builder
	file.WriteString("email,town\n")
	for i := range 2000 {
		fmt.Fprintf(&file, "person-%d@example.org,town %[1]d of edition %d\n", i, edition)
	}
	put := func(path, content string) error {
		_, err := try(content, "curl", "--silent", "--show-error", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "exporter:not-a-real-secret",
			"--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--header", "content-type: text/csv", "--request", "PUT", "--data-binary", "@-", seaweedURL+path)
		return err
	}
	eventually(t, func() error {
		_ = put("/exports", "")
		return put("/exports/accounts.csv", file.String())
	})
}
