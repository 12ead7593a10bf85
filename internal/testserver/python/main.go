// Command python prints the path of the interpreter that the tests use, after installing it if need be.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/cachesync/cachesync/internal/testserver"
)

func main() {
	path, err := testserver.Python(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
