package kube

import (
	"context"
	"io"
)

// Provider makes clusters. The packages kind and kwok each have one.
type Provider interface {
	// Start blocks until the cluster accepts pods, writing its progress to log.
	// When it fails, or ctx ends first, it leaves no cluster behind.
	Start(ctx context.Context, log io.Writer) (Instance, error)
}

// Instance is a started cluster. It may also be a [LogCollector], an [ImageLoader] and an [APIServerRestarter].
type Instance interface {
	// Kubeconfig returns a kubeconfig file whose current context is the cluster.
	Kubeconfig() []byte
	// Stop blocks until the cluster is removed. It may be called again.
	Stop(context.Context) error
}

// LogCollector is an [Instance] that can save the logs of its nodes and control plane.
type LogCollector interface {
	// CollectLogs blocks until the logs are below dir. Partial output may come with an error.
	CollectLogs(ctx context.Context, dir string) error
}

// ImageLoader is an [Instance] that can copy container images from this machine to its nodes.
type ImageLoader interface {
	// LoadImages blocks until every node has each image, given by name or as the path of an archive,
	// and the pods that ran an older build under one of those names have stopped.
	LoadImages(ctx context.Context, images ...string) error
}

// APIServerRestarter is an [Instance] whose API server a test can restart, as kwok's is.
type APIServerRestarter interface {
	// RestartAPIServer kills the API server, and blocks until a new one is ready at the same address with the same data.
	RestartAPIServer(ctx context.Context) error
}
