// Server is a host with a route of its own, on the serving packages. It swaps in a new version without dropping a request.
//
//	go run ./examples/server MODEL [ADDRESS]
//	curl localhost:8080/predict -d '{"x": [[1, 2, 3]]}'
//	curl localhost:8080/v1/models/model:predict -d '{"instances": [[1, 2, 3]]}'
//	curl localhost:8080/reload -X POST
//
// MODEL may be a folder of numbered versions. Each reload takes the highest.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/kfrt/kfrt/serving"
)

const modelName = "model"

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: server MODEL [ADDRESS]")
	}
	address := "localhost:8080"
	if len(os.Args) == 3 {
		address = os.Args[2]
	}
	manager, err := load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	handler, err := newHandler(manager)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving %s on %s", os.Args[1], address)
	server := &http.Server{Addr: address, Handler: handler, ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// load returns a manager that looks for new versions only when it is asked to.
func load(path string) (*serving.Manager, error) {
	manager, err := serving.NewManager(serving.Options{PollInterval: -1, EnableBatching: true})
	if err != nil {
		return nil, err
	}
	if err := manager.Configure([]serving.Model{{Name: modelName, BasePath: path}}); err != nil {
		return nil, err
	}
	return manager, manager.Sync(context.Background())
}
