// Looks up a port's service and checks two passwords, in private. See examples/README.md.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	client, err := quoth.FromConfig("")
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	answer, err := client.Get(ctx, "ports", "443")
	if err != nil {
		return err
	}
	if answer.Status == quoth.Found {
		fmt.Println("port 443 is", answer.Value.Text)
	} else {
		fmt.Println("port 443 is not listed")
	}
	proof := answer.Proof
	fmt.Printf("verified: version %d, level %s, node %s\n", proof.Version, proof.Level, proof.Receipts[0].Node)

	matches, err := client.Intersect(ctx, "breached", []string{"letmein", "correct horse battery staple"})
	if err != nil {
		return err
	}
	for _, item := range matches.Items {
		fmt.Printf("%s: %s\n", item.Key, item.Status)
	}
	return nil
}
