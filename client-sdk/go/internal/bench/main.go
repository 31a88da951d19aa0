// The Go client of bench/sdk.py.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

func main() {
	client, err := quoth.FromConfig(os.Args[1])
	check(err)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if words := strings.Fields(lines.Text()); words[0] == "get" {
			answer, err := client.Get(context.Background(), "records", words[1])
			check(err)
			fmt.Println(strings.Trim(fmt.Sprintf("%d", answer.Raw), "[]"))
		} else {
			matches, err := client.Intersect(context.Background(), "set", words[1:])
			check(err)
			fmt.Println(len(slices.DeleteFunc(matches.Items, func(it quoth.Item) bool { return it.Status != quoth.Found })))
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
