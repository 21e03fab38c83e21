// Package serving keeps versions of models loaded, and swaps them without dropping a request.
//
//	manager, err := serving.NewManager(serving.Options{})
//	defer manager.Close()
//	err = manager.Configure([]serving.Model{{Name: "ranker", BasePath: "/models/ranker"}})
//	err = manager.Sync(ctx) // waits for the first load
//
//	version, err := manager.Acquire(serving.Spec{Name: "ranker"})
//	defer version.Release()
//	outputs, err := version.Run(ctx, "", inputs)
//
// It knows no network. Package server puts a Manager behind one, and package batching is what makes its queues.
//
// # Versions
//
// Each child of a base path whose name is a number is a version, and a [Policy] picks those to serve. A
// version takes traffic once it has been loaded and warmed up. Only then are the versions that it replaces
// unloaded, each when its last request has ended. A version that fails leaves the others as they are, shows its
// error in [Manager.Status], and is tried again.
//
// # Concurrency
//
// Every type here is safe for concurrent use. One goroutine loads all the versions, one after another.
package serving
