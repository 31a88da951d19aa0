package main

import (
	"net"
	"time"
)

const awaitTimeout = 20 * time.Second

// await waits for each address to take connections. It never fails, since the command that follows gives a better error.
func await(addresses []string) {
	deadline := time.Now().Add(awaitTimeout)
	for _, address := range addresses {
		for ; time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
			if connection, err := net.DialTimeout("tcp", address, 2*time.Second); err == nil {
				_ = connection.Close()
				break
			}
		}
	}
}
