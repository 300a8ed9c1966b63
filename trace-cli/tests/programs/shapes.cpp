// For -finstrument-functions: namespaces, overloads, templates and an exception.
namespace geometry {
struct Square {
    int side;
    int area() const { return side * side; }
};

int scale(int value) { return 2 * value; }
double scale(double value) { return 2 * value; }

template <typename T> struct Box {
    T value;
    T get() { return value; }
};
}  // namespace geometry

namespace {
void thrower() { throw 1; }
}  // namespace

static void passes_through() { thrower(); }

int main() {
    int sum = 0;
    for (int side = 1; side <= 3; side++) sum += geometry::Square{side}.area();
    sum += geometry::scale(1) + geometry::scale(2) + int(geometry::scale(0.5));
    sum += int(geometry::Box<long>{4}.get());
    try {
        passes_through();
    } catch (int thrown) {
        sum += thrown;
    }
    return sum == 26 ? 0 : 1;
}
