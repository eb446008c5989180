package verdict

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Owner is one owner reference.
type Owner struct {
	APIVersion, Kind, Name string
	UID                    types.UID
}

// Followed reports whether the chain of owners goes on through this one. A static pod's Node controls nothing, and Secrets are never read.
func (o Owner) Followed() bool {
	return o.UID != "" && (o.APIVersion != "v1" || o.Kind != "Node" && o.Kind != "Secret")
}

// Owners are the owner references of an object that may make it part of a workload.
type Owners struct {
	// Owner is the controller, or else the first of the others. It is the zero value if there is none.
	Owner Owner
	// others is a pointer, since there seldom are any and a Tracker keeps a record for each pod.
	others *[]Owner
}

// AllOwners returns Owner and then the others.
func (o Owners) AllOwners() []Owner {
	if o.others == nil {
		return []Owner{o.Owner}
	}
	return append([]Owner{o.Owner}, *o.others...)
}

// SameOwners reports whether both name the same objects in the same order.
func (o Owners) SameOwners(other Owners) bool {
	return o.Owner.UID == other.Owner.UID && slices.Equal(ptr.Deref(o.others, nil), ptr.Deref(other.others, nil))
}

func ownersOf(object metav1.Object) Owners {
	var all []Owner
	for _, ref := range object.GetOwnerReferences() {
		owner := Owner{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
		switch {
		case ptr.Deref(ref.Controller, false):
			all = slices.Insert(all, 0, owner)
		case !onlyControls(owner):
			all = append(all, owner)
		}
	}
	switch len(all) {
	case 0:
		return Owners{}
	case 1:
		return Owners{Owner: all[0]}
	}
	return Owners{Owner: all[0], others: ptr.To(all[1:])}
}

// onlyControls reports whether a kind looks after nothing but what it controls, as Kubernetes' own controllers do.
// Any other reference to one of them only asks for garbage collection.
func onlyControls(owner Owner) bool {
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return group == "apps" || group == "batch" || owner.APIVersion == "v1" && owner.Kind != "Pod"
}
