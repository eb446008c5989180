package main

import (
	"context"
	"errors"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
)

// site is a real cluster. Its own connection sets the stage, and is never one that is measured.
type site struct {
	*kube.Cluster
	instance kube.Instance
}

func startSite(ctx context.Context, provider kube.Provider) (*site, error) {
	instance, err := provider.Start(ctx, log.Writer())
	if err != nil {
		return nil, err
	}
	cluster, err := connect(instance.Kubeconfig())
	if err != nil {
		return nil, errors.Join(err, instance.Stop(context.WithoutCancel(ctx)))
	}
	return &site{cluster, instance}, nil
}

func connect(kubeconfig []byte) (*kube.Cluster, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return kube.Connect(config)
}

func (s *site) stop(ctx context.Context) error {
	return errors.Join(s.Close(), s.instance.Stop(context.WithoutCancel(ctx)))
}

// namespace makes a new namespace, and blocks until it accepts pods.
func (s *site) namespace(ctx context.Context) (string, error) {
	core := s.Client().CoreV1()
	ns, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return ns.Name, poll(ctx, func(ctx context.Context) (bool, error) {
		_, err := core.ServiceAccounts(ns.Name).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	})
}

// poll asks as often as the providers do while they wait for a cluster.
func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Minute, true, done)
}

const kwokNodes = 10

// controlPlane is the kwok cluster that several rows share.
type controlPlane struct {
	*site
	// few and many are its load at two stages. They are nil until a row needs them.
	few, many *load
}

func startKwok(ctx context.Context) (*controlPlane, error) {
	s, err := startSite(ctx, kwok.Provider{Nodes: kwokNodes})
	if err != nil {
		return nil, err
	}
	return &controlPlane{site: s}, nil
}

func (b *bench) stopKwok(ctx context.Context) error {
	running := b.kwok
	if b.kwok = nil; running == nil {
		return nil
	}
	return running.stop(ctx)
}
