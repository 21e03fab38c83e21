// Server answers HTTP requests with a model, and swaps in a new version without dropping any.
//
//	go run ./examples/server MODEL [ADDRESS]
//	curl localhost:8080/predict -d '{"x": [[1, 2, 3]]}'
//	curl localhost:8080/reload -X POST
//
// MODEL may be a folder of numbered versions. Each reload takes the highest.
package main

import (
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: server MODEL [ADDRESS]")
	}
	address := "localhost:8080"
	if len(os.Args) == 3 {
		address = os.Args[2]
	}
	models := &swapper{path: os.Args[1]}
	if err := models.reload(); err != nil {
		log.Fatal(err)
	}
	log.Printf("serving %s on %s", models.path, address)
	server := &http.Server{Addr: address, Handler: newHandler(models), ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
