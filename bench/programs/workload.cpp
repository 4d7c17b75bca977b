// A small search engine to profile: its threads write documents, index them, rank them and
// evaluate formulas. Templates and lambdas give deep inlining, recursion gives varied stacks, and
// a scratch file and fresh memory give kernel time.
//
// usage: workload [CPU_SECONDS [THREADS]]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// Each stage keeps a frame of its own, so that the flame graph reads like the program.
#define STAGE __attribute__((noinline))

using Random = std::mt19937_64;

namespace corpus
{

std::string make_word(Random &random)
{
    static const char *const syllables[] = {"ka", "lo", "mi", "ne", "su", "tor", "ving", "zed"};
    std::string word;
    for (auto left = 1 + random() % 4; left > 0; left--)
        word += syllables[random() % std::size(syllables)];
    return word;
}

STAGE std::string write_document(Random &random, int words)
{
    std::ostringstream text;
    for (int i = 0; i < words; i++) {
        if (random() % 16 == 0)
            text << std::normal_distribution<>(100, 15)(random) << ' ';
        else
            text << make_word(random) << ' ';
    }
    return text.str();
}

STAGE std::vector<std::string> split(const std::string &document)
{
    std::istringstream text(document);
    return {std::istream_iterator<std::string>(text), {}};
}

STAGE size_t count_matches(const std::string &document)
{
    static const std::regex pattern("(ka|lo)+(mi|tor)|[0-9]+\\.[0-9]+");
    return std::distance(std::sregex_iterator(document.begin(), document.end(), pattern), {});
}

} // namespace corpus

namespace search
{

template <typename Table> class Index
{
  public:
    STAGE void add(int document, const std::vector<std::string> &words)
    {
        for (const auto &word : words)
            postings[word].push_back(document);
    }

    STAGE double rank() const
    {
        using Score = std::pair<double, std::string>;
        std::vector<Score> scores;
        std::transform(postings.begin(), postings.end(), std::back_inserter(scores),
                       [](const auto &entry) { return Score(weigh(entry.second), entry.first); });
        std::sort(scores.begin(), scores.end(), std::greater<>());
        return scores.front().first;
    }

  private:
    static double weigh(const std::vector<int> &documents)
    {
        return std::accumulate(documents.begin(), documents.end(), 0.0,
                               [](double sum, int id) { return sum + std::log1p(id); });
    }

    Table postings;
};

template <typename Table> STAGE double build_and_rank(Random &random)
{
    Index<Table> index;
    size_t matches = 0;
    for (int id = 0; id < 12; id++) {
        std::string document = corpus::write_document(random, 150);
        index.add(id, corpus::split(document));
        if (id % 6 == 0)
            matches += corpus::count_matches(document);
    }
    return index.rank() + matches;
}

} // namespace search

namespace formula
{

struct Node;
using Tree = std::unique_ptr<Node>;

template <typename Operation> struct Binary {
    Tree left, right;
};

struct Node {
    std::variant<double, Binary<std::plus<>>, Binary<std::multiplies<>>> value;
};

STAGE Tree grow(Random &random, int depth)
{
    if (depth == 0 || random() % 8 == 0)
        return std::make_unique<Node>(Node{std::uniform_real_distribution<>()(random)});
    Tree left = grow(random, depth - 1);
    Tree right = grow(random, depth - 1);
    if (random() % 2)
        return std::make_unique<Node>(Node{Binary<std::plus<>>{std::move(left), std::move(right)}});
    return std::make_unique<Node>(
        Node{Binary<std::multiplies<>>{std::move(left), std::move(right)}});
}

struct Evaluator {
    double operator()(double number) const
    {
        return std::sin(number);
    }

    template <typename Operation> STAGE double operator()(const Binary<Operation> &node) const
    {
        return Operation()(std::visit(*this, node.left->value),
                           std::visit(*this, node.right->value));
    }
};

STAGE double solve(Random &random)
{
    Tree tree = grow(random, 10);
    double sum = 0;
    for (int i = 0; i < 8; i++)
        sum += std::visit(Evaluator(), tree->value);
    return sum;
}

} // namespace formula

namespace storage
{

STAGE double spill(Random &random)
{
    constexpr size_t size = 256 << 10;
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int file = memfd_create("scratch", 0);
    if (memory == MAP_FAILED || file < 0) {
        std::perror("workload");
        std::exit(EXIT_FAILURE);
    }
    auto *keys = static_cast<uint64_t *>(memory);
    std::generate_n(keys, 2048, std::ref(random));
    std::stable_sort(keys, keys + 2048);
    double moved = write(file, memory, size);
    moved += pread(file, memory, size, 0);
    close(file);
    munmap(memory, size);
    return moved;
}

} // namespace storage

static double serve(unsigned seed, double cpu_seconds)
{
    using Postings = std::vector<int>;
    const std::function<double(Random &)> requests[] = {
        search::build_and_rank<std::map<std::string, Postings>>,
        search::build_and_rank<std::unordered_map<std::string, Postings>>,
        formula::solve,
        storage::spill,
    };
    Random random(seed);
    double checksum = 0;
    while (std::clock() < cpu_seconds * CLOCKS_PER_SEC)
        checksum += requests[random() % std::size(requests)](random);
    return checksum;
}

int main(int argc, char **argv)
{
    double cpu_seconds = argc > 1 ? std::atof(argv[1]) : 2;
    unsigned thread_count = argc > 2 ? std::atoi(argv[2]) : 4;
    std::vector<std::thread> threads;

    // The recorder must not starve. nice(1) will not do: after an exec, perf 6.1 can take the old
    // program's mapping of a library for the new one's, and unwind wrongly.
    setpriority(PRIO_PROCESS, 0, 10);
    for (unsigned i = 0; i < thread_count; i++)
        threads.emplace_back(serve, i, cpu_seconds);
    for (auto &thread : threads)
        thread.join();
}
