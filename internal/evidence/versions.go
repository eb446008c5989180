package evidence

// This file keeps the versions of objects while a spec runs. They stay as JSON, and are compared and masked only after
// a failure, so a passing spec pays for one encoding of each. However fast an object changes, its versions are bounded
// in number, and those of a namespace in bytes: one that is dropped becomes part of the next one's difference.

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// version is an object as it was from one moment, on this machine's clock.
type version struct {
	at         time.Time
	generation int64
	content    []byte
	// writes is how many changes lead to it from the version before: more than one where versions were dropped.
	writes int
}

// followedObject is the life of a workload or a custom object.
type followedObject struct {
	uid                   types.UID
	kind, namespace, name string
	resourceVersion       string
	owned                 bool
	// older is set if the object was there before its first version.
	older    bool
	versions []version
	deleted  time.Time
}

// versionStore holds the objects of one namespace. The zero value is ready, and safe to share.
type versionStore struct {
	mu      sync.Mutex
	objects map[types.UID]*followedObject
	bytes   int
	// full is set once an object or a version has been left out for lack of room.
	full bool
	// denied are the resources that may not be watched.
	denied []string
}

func (s *versionStore) see(kind string, object metav1.Object, older bool) {
	content, err := json.Marshal(object)
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.objects[object.GetUID()]
	if o != nil && o.resourceVersion == object.GetResourceVersion() {
		return // it was listed again
	}
	if err != nil || len(content) > maxObjectBytes || o == nil && !s.makeRoomForObject() || !s.makeRoom(len(content)) {
		s.full = true
		return
	}
	if o == nil {
		o = &followedObject{uid: object.GetUID(), kind: kind, namespace: object.GetNamespace(), name: object.GetName(), older: older}
		if s.objects == nil {
			s.objects = map[types.UID]*followedObject{}
		}
		s.objects[o.uid] = o
	}
	o.resourceVersion, o.owned = object.GetResourceVersion(), len(object.GetOwnerReferences()) > 0
	o.versions = append(o.versions, version{at: time.Now(), generation: object.GetGeneration(), content: content, writes: 1})
	s.bytes += len(content)
	if len(o.versions) > maxVersions {
		s.thin(o)
	}
}

// makeRoomForObject forgets the object that was deleted last, if it must: how a loop began says more than its later rounds.
func (s *versionStore) makeRoomForObject() bool {
	if len(s.objects) < maxObjects {
		return true
	}
	s.full = true
	last := slices.MaxFunc(slices.Collect(maps.Values(s.objects)), func(a, b *followedObject) int { return a.deleted.Compare(b.deleted) })
	if last.deleted.IsZero() {
		return false
	}
	s.dropVersions(last, 0, len(last.versions))
	delete(s.objects, last.uid)
	return true
}

// makeRoom thins the objects with the most versions until so many more bytes fit.
func (s *versionStore) makeRoom(bytes int) bool {
	for s.bytes+bytes > maxVersionBytes {
		busiest := slices.MaxFunc(slices.Collect(maps.Values(s.objects)), func(a, b *followedObject) int { return len(a.versions) - len(b.versions) })
		if len(busiest.versions) < 3 {
			return false
		}
		s.thin(busiest)
	}
	return true
}

// thin drops a version from the middle. It spares those on either side of a change to the spec, if it can.
func (s *versionStore) thin(o *followedObject) {
	middle := len(o.versions) / 2
	drop := middle
	for i := middle; i < len(o.versions)-1; i++ {
		if o.versions[i-1].generation == o.versions[i+1].generation {
			drop = i
			break
		}
	}
	o.versions[drop+1].writes += o.versions[drop].writes
	s.dropVersions(o, drop, drop+1)
}

func (s *versionStore) dropVersions(o *followedObject, from, to int) {
	for _, v := range o.versions[from:to] {
		s.bytes -= len(v.content)
	}
	o.versions = slices.Delete(o.versions, from, to)
}

// end marks as deleted the objects that gone picks.
func (s *versionStore) end(gone func(*followedObject) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.objects {
		if o.deleted.IsZero() && gone(o) {
			o.deleted = time.Now()
		}
	}
}

func (s *versionStore) deny(resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = append(s.denied, resource)
}

// forgetPast keeps only the present, which the next spec's changes are compared with.
func (s *versionStore) forgetPast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = false
	for uid, o := range s.objects {
		o.older = true
		s.dropVersions(o, 0, len(o.versions)-1)
		if !o.deleted.IsZero() {
			s.dropVersions(o, 0, 1)
			delete(s.objects, uid)
		}
	}
}

// copyTo adds the objects to a subject.
func (s *versionStore) copyTo(subject *Subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.objects {
		copied := *o
		copied.versions = slices.Clone(o.versions)
		subject.followed = append(subject.followed, copied)
	}
	subject.versionsLeftOut = subject.versionsLeftOut || s.full
	subject.denied = append(subject.denied, s.denied...)
}
