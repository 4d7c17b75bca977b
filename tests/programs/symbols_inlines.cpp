// Templates, lambdas and local classes, for the optimizer to inline into one another.
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shapes
{
struct Grid {
    std::vector<int> cells;

    __attribute__((noinline)) explicit Grid(int size)
    {
        for (int i = 0; i < size; i++)
            cells.push_back(i * 7919 % 101);
    }

    template <typename Weigh> __attribute__((noinline)) long total(Weigh weigh)
    {
        long sum = 0;
        for (int cell : cells)
            sum += weigh(cell);
        return sum;
    }
};
} // namespace shapes

int main(int count, char **)
{
    struct Local {
        __attribute__((noinline)) static void order(std::vector<int> &cells)
        {
            std::sort(cells.begin(), cells.end(), [](int a, int b) { return a % 10 < b % 10; });
        }
    };
    shapes::Grid grid(count * 100);
    Local::order(grid.cells);
    std::printf("%ld\n", grid.total([count](int cell) { return std::max(cell, count); }));
}
