package main

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	minTokenBytes = 16
	// A gateway that requires a JWT for lookups sets this header. Otherwise anyone could download the dataset instead.
	privateHeader = "Quoth-Private"
)

// access says who may read, write and delete. A shard needs a token unless it is known to be public.
type access struct {
	// read and prune are empty if there is no such token.
	write, read, prune token
	// public is nil if every shard is private.
	public *publicShards
}

type token string

func newAccess(o options) (a access, err error) {
	if a.write, err = readToken(o.tokenFile); err != nil {
		return a, err
	}
	if o.readTokenFile != "" {
		if a.read, err = readToken(o.readTokenFile); err != nil {
			return a, err
		}
		if a.read == a.write {
			return a, errors.New("the token for reading is the same as the one for writing")
		}
	}
	if o.pruneTokenFile != "" {
		if a.prune, err = readToken(o.pruneTokenFile); err != nil {
			return a, err
		}
		if a.prune == a.write || a.prune == a.read {
			return a, errors.New("the token for pruning is the same as another")
		}
	}
	if o.config == "" {
		return a, nil
	}
	if _, err := os.Stat(o.config); err != nil {
		return a, err
	}
	self, err := os.Executable()
	if err != nil {
		return a, err
	}
	cli, err := exec.LookPath(filepath.Join(filepath.Dir(self), "quoth"))
	a.public = followLog(cli, o.config, o.dir)
	return a, err
}

func readToken(path string) (token, error) {
	content, err := os.ReadFile(path)
	text := strings.TrimSpace(string(content))
	if err == nil && len(text) < minTokenBytes {
		err = fmt.Errorf("the token in %s is under %d bytes", path, minTokenBytes)
	}
	return token(text), err
}

func (t token) isIn(r *http.Request) bool {
	return t != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t)) == 1
}

// admitsWriter reports whether the request may write. If not, it has sent the refusal.
func (a access) admitsWriter(w http.ResponseWriter, r *http.Request) bool {
	isWriter := a.write.isIn(r)
	if !isWriter {
		http.Error(w, "this takes the store's token", http.StatusUnauthorized)
	}
	return isWriter
}

// admitsPruner reports whether the request may list and delete shards. If not, it has sent the refusal.
func (a access) admitsPruner(w http.ResponseWriter, r *http.Request) bool {
	return a.prune.isIn(r) || a.admitsWriter(w, r)
}

// admitsReader reports whether the request may read a shard. If not, it has sent the refusal.
func (a access) admitsReader(w http.ResponseWriter, r *http.Request, root string) bool {
	if a.read.isIn(r) || a.write.isIn(r) {
		return true
	}
	if a.public != nil && r.Header.Get(privateHeader) == "" {
		if isPublic, err := a.public.contains(root); err != nil {
			http.Error(w, "the store cannot read the log, which says whether this shard is public", http.StatusServiceUnavailable)
			return false
		} else if isPublic {
			return true
		}
	}
	http.Error(w, "this takes the store's token", http.StatusUnauthorized)
	return false
}
