package main

import (
	"net"
	"time"
)

const awaitPatience = 20 * time.Second

// await never fails: the command that follows says better what is wrong.
func await(addresses []string) {
	deadline := time.Now().Add(awaitPatience)
	for _, address := range addresses {
		for ; time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
			if connection, err := net.DialTimeout("tcp", address, 2*time.Second); err == nil {
				_ = connection.Close()
				break
			}
		}
	}
}
