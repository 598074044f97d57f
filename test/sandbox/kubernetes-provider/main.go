// Serves Pulumi's Kubernetes provider on machines that cannot download its release.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	// The schema only feeds SDK generation, and the Go module does not ship it.
	emptySchema := []byte("{}")
	provider.Serve("kubernetes", "4.25.0", emptySchema, nil)
}
