package std

import (
	"math"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// matrix is a Matrix record whose data, row by row, has the length that its sides give.
type matrix struct {
	rows, cols value.Int
	data       *value.List
}

// cells keeps each side small enough for their product not to wrap.
func cells(m machine, rows, cols value.Int) int {
	if min(rows, cols) < 0 || max(rows, cols) > math.MaxInt32 {
		m.Fail("a matrix cannot be %dx%d", rows, cols)
	}
	return int(rows * cols)
}

func newMatrix(m machine, rows, cols value.Int, data *value.List) matrix {
	if cells(m, rows, cols) != data.Len() {
		m.Fail("a matrix of %dx%d cannot hold %d numbers", rows, cols, data.Len())
	}
	return matrix{rows, cols, data}
}

func asMatrix(m machine, r *value.Record) matrix {
	return newMatrix(m, value.As[value.Int](r.Field("rows")), value.As[value.Int](r.Field("cols")), value.As[*value.List](r.Field("data")))
}

// record has the mark by which upstream's JSON shows a matrix.
func (x matrix) record(m machine) *value.Record {
	m.Spend(8, 4*value.Overhead)
	return &value.Record{Names: []string{"$f64_array", "cols", "data", "rows"}, Values: []value.Value{value.Bool(true), x.cols, x.data, x.rows}}
}

func (x matrix) floats(m machine) []value.Float {
	m.Spend(0, 8*x.data.Len())
	floats := make([]value.Float, x.data.Len())
	for i, v := range x.data.Items(m) {
		floats[i] = value.As[value.Float](v)
	}
	return floats
}

func tabulate(m machine, rows, cols value.Int, at func(i int) value.Float) *value.Record {
	data := room(m, cells(m, rows, cols), 8)
	for i := range int(rows * cols) {
		data = append(data, at(i))
	}
	return matrix{rows, cols, value.NewList(data...)}.record(m)
}

func filled(with value.Float) function {
	return f2(func(m machine, rows, cols value.Int) *value.Record {
		return tabulate(m, rows, cols, func(int) value.Float { return with })
	})
}

func fromFlat(m machine, rows, cols value.Int, data *value.List) *value.Record {
	return newMatrix(m, rows, cols, data).record(m)
}

func fromLists(m machine, rows *value.List) *value.Record {
	cols := 0
	if first, found := rows.Head(); found {
		cols = value.As[*value.List](first).Len()
	}
	data := room(m, cells(m, value.Int(rows.Len()), value.Int(cols)), 0)
	for i, item := range rows.Items(m) {
		row := value.As[*value.List](item)
		if row.Len() != cols {
			m.Fail("math.from_lists: row %d has %d cols, expected %d", i, row.Len(), cols)
		}
		data = append(data, row.Items(m)...)
	}
	return fromFlat(m, value.Int(rows.Len()), value.Int(cols), value.NewList(data...))
}

func cell(m machine, r *value.Record, row, col value.Int) value.Value {
	x := asMatrix(m, r)
	if min(row, col) < 0 || row >= x.rows || col >= x.cols {
		m.Fail("math.get: (%d,%d) is outside %dx%d", row, col, x.rows, x.cols)
	}
	return x.data.At(m, int(row*x.cols+col))
}

func transpose(m machine, r *value.Record) *value.Record {
	x := asMatrix(m, r)
	from, rows, cols := x.floats(m), int(x.rows), int(x.cols)
	return tabulate(m, x.cols, x.rows, func(i int) value.Float { return from[i%rows*cols+i/rows] })
}

func (x matrix) each(m machine, f func(value.Float) value.Float) *value.Record {
	from := x.floats(m)
	return tabulate(m, x.rows, x.cols, func(i int) value.Float { return f(from[i]) })
}

func scale(m machine, by value.Float, r *value.Record) *value.Record {
	return asMatrix(m, r).each(m, func(f value.Float) value.Float { return f * by })
}

func sigmoid(m machine, r *value.Record) *value.Record {
	return asMatrix(m, r).each(m, func(f value.Float) value.Float { return value.Float(1 / (1 + math.Exp(float64(-f)))) })
}

func cellwise(f func(a, b value.Float) value.Float) function {
	return f2(func(m machine, left, right *value.Record) *value.Record {
		x, y := asMatrix(m, left), asMatrix(m, right)
		if x.rows != y.rows || x.cols != y.cols {
			m.Fail("the matrices differ in shape: %dx%d and %dx%d", x.rows, x.cols, y.rows, y.cols)
		}
		a, b := x.floats(m), y.floats(m)
		return tabulate(m, x.rows, x.cols, func(i int) value.Float { return f(a[i], b[i]) })
	})
}

func multiply(m machine, left, right *value.Record) *value.Record {
	x, y := asMatrix(m, left), asMatrix(m, right)
	if x.cols != y.rows {
		m.Fail("math.matmul: %dx%d cannot be multiplied by %dx%d", x.rows, x.cols, y.rows, y.cols)
	}
	inner, cols := int(x.cols), int(y.cols)
	payEach(m, int64(x.rows*y.cols), 1+inner/4, 8)
	a, b, product := x.floats(m), y.floats(m), make([]value.Float, x.rows*y.cols)
	for i, factor := range a {
		row := product[i/inner*cols:][:cols]
		for j, f := range b[i%inner*cols:][:cols] {
			// The conversion forbids a fused multiply-add, which would round differently on arm64.
			row[j] += value.Float(factor * f)
		}
	}
	return tabulate(m, x.rows, y.cols, func(i int) value.Float { return product[i] })
}
