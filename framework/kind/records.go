package kind

// No cluster outlives its run unasked, even after SIGKILL. A run records its cluster before any of it exists, and holds
// a lock on the record for as long as it lives. The next run removes what carries the label of a record that nobody holds.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/host"
)

const (
	// recordVersion changes when a record's meaning does. Records of any other version are left alone.
	recordVersion = 1

	recordFile     = "record.json"
	kubeconfigFile = "kubeconfig"
)

// records is the folder, shared by all of a user's runs, that has a folder for each cluster created here.
type records string

// record says that a run created a cluster. The run holds a lock on the record's folder for as long as it lives.
type record struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// Engine is the identity of the engine that has the containers.
	Engine string `json:"engine"`
	// Config is a fingerprint of what the cluster was made from.
	Config string `json:"config"`
	// Kept is true for a cluster that is meant to outlive its run.
	Kept bool `json:"kept"`

	dir  string
	lock *os.File
}

func openRecords() (records, error) {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "allpods", "kind")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("no folder for the records of clusters (set HOME or XDG_CACHE_HOME to a writable one): %w", err)
	}
	return records(dir), nil
}

// lock blocks until no other run holds the lock of that name. Its release may be called again.
func (rs records) lock(ctx context.Context, name string) (release func(), err error) {
	return awaitLock(ctx, host.TryMutex, filepath.Join(string(rs), name+".lock"))
}

func awaitLock[T any](ctx context.Context, try func(path string) (T, error), path string) (held T, err error) {
	taken := func(err error) bool { return errors.Is(err, host.ErrLocked) }
	err = conn.RetryEvery(ctx, pollInterval, taken, func(context.Context) error {
		held, err = try(path)
		return err
	})
	return held, err
}

// add records a cluster before any of it exists.
func (rs records) add(ctx context.Context, e engine, p plan) (*record, error) {
	r := &record{
		Version: recordVersion,
		Cluster: p.config.Name,
		Engine:  e.identity,
		Config:  fingerprint(p.config),
		dir:     filepath.Join(string(rs), randomID()),
	}
	err := os.Mkdir(r.dir, 0o700)
	if err != nil {
		return nil, err
	}
	r.lock, err = awaitLock(ctx, host.TryLock, r.dir)
	if err == nil {
		err = r.save()
	}
	if err != nil {
		return nil, errors.Join(err, r.discard())
	}
	return r, nil
}

// read returns nil for a record that is missing, damaged or of another version.
func (rs records) read(id string) *record {
	r := &record{dir: filepath.Join(string(rs), id)}
	data, err := os.ReadFile(filepath.Join(r.dir, recordFile))
	if err != nil || json.Unmarshal(data, r) != nil || r.Version != recordVersion {
		return nil
	}
	return r
}

// sweep removes the clusters of runs that died, and the records of kept clusters that the user has removed.
// What it cannot remove is no reason to fail this run, and stays for the next.
func (rs records) sweep(ctx context.Context, e engine, say progress) {
	entries, _ := os.ReadDir(string(rs))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := rs.sweepOne(ctx, e, entry.Name(), say); err != nil && ctx.Err() == nil {
			say("cannot remove what an earlier run left: %v", err)
		}
	}
}

func (rs records) sweepOne(ctx context.Context, e engine, id string, say progress) error {
	lock, err := host.TryLock(filepath.Join(string(rs), id))
	if errors.Is(err, host.ErrLocked) || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// Read under the lock: the run may have kept its cluster just before it ended.
	r := rs.read(id)
	if r == nil || r.Engine != e.identity {
		return nil
	}
	containers, err := e.list(ctx, allContainers, ownerLabel, id)
	if err != nil {
		return err
	}
	if len(containers) > 0 {
		if r.Kept {
			return nil
		}
		say("removing cluster %s, whose run was killed", r.Cluster)
	}
	if err := e.remove(ctx, id); err != nil {
		return err
	}
	return r.discard()
}

// id is the value of ownerLabel on all that belongs to the cluster.
func (r *record) id() string { return filepath.Base(r.dir) }

func (r *record) kubeconfigPath() string { return filepath.Join(r.dir, kubeconfigFile) }

func (r *record) save() error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := filepath.Join(r.dir, recordFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// keep puts the cluster beyond the reach of later sweeps.
func (r *record) keep() error {
	r.Kept = true
	defer r.unlock()
	return r.save()
}

func (r *record) discard() error {
	defer r.unlock()
	return os.RemoveAll(r.dir)
}

// unlock lets other runs judge the record. It may be called again.
func (r *record) unlock() { _ = r.lock.Close() }
