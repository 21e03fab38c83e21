package shapes

import "slices"

// vacant is a size of the items of a list that has none yet, and leaves the size open. The first
// item settles it. To read an item that was never set takes the size from the others, or fails.
var vacant = Dim{product: -2}

func init() {
	register(emptyList, "TensorListReserve", "EmptyTensorList")
	register(listFromTensor, "TensorListFromTensor")
	register(changedList, "TensorListSetItem", "TensorListPushBack")
	register(func(s site) Fact { return readItem(s.in(0), s.in(2)) }, "TensorListGetItem")
	register(stackList, "TensorListStack")
}

func listOf(element Fact) Fact { return Fact{Ranked: true, element: &element} }

func (f Fact) item() Fact {
	if f.element == nil {
		return Fact{}
	}
	return *f.element
}

func emptyList(s site) Fact {
	element := sizesOf(s.in(0))
	for i := range element.Dims {
		if s.in(0).elements()[i].Is(-1) {
			element.Dims[i] = vacant
		}
	}
	return listOf(element)
}

func listFromTensor(s site) Fact {
	if s.in(0).Rank() < 1 {
		return Fact{}
	}
	return listOf(shaped(s.in(0).Dims[1:]...))
}

func changedList(s site) Fact {
	return listOf(join(s.in(0).item(), s.in(s.node.NumInputs()-1).shape()))
}

// readItem returns the shape of an item of a list. If the item was never set, it has the sizes that
// the reader asks for.
func readItem(list, request Fact) Fact {
	item, asked := list.item().shape(), request.elements()
	item.Dims = slices.Clone(item.Dims)
	anyShape := request.Rank() == 0 && asked[0].Is(-1)
	for i, size := range item.Dims {
		agrees := anyShape || len(asked) == len(item.Dims) && (asked[i].Is(-1) || asked[i] == size)
		if !agrees || size == vacant {
			item.Dims[i] = Unknown
		}
	}
	return item
}

func stackList(s site) Fact {
	element := refine(readItem(s.in(0), s.in(1)), sizesOf(s.in(1)))
	if !element.Ranked {
		return Fact{}
	}
	return shaped(append([]Dim{Known(s.intAttr("num_elements"))}, element.Dims...)...)
}
