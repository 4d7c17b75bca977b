// Threads that spend their time in the C++ library: templates and allocation.
#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <vector>

static void work()
{
    for (unsigned round = 0; round < 60; round++) {
        std::map<std::string, unsigned> counts;
        std::vector<std::string> words;
        for (unsigned i = 0; i < 1000; i++)
            words.push_back(std::to_string(i * 2654435761U) + " is a long enough word");
        std::sort(words.begin(), words.end());
        for (const std::string &word : words)
            counts[word]++;
    }
}

int main()
{
    std::thread first(work), second(work);
    first.join();
    second.join();
}
