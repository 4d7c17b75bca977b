// In C++: a hardware breakpoint counts the writes to a variable, exactly.
#include <perk/perk.h>

#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>

class Meter
{
  public:
    explicit Meter(const std::string &event)
    {
        perk_meter *created;
        check(perk_meter_new(event.c_str(), &created));
        meter.reset(created);
        check(perk_meter_open(created, nullptr));
    }

    template <class Work> uint64_t count(Work work)
    {
        perk_count total;
        check(perk_meter_reset(meter.get()));
        check(perk_meter_enable(meter.get()));
        work();
        check(perk_meter_disable(meter.get()));
        check(perk_meter_read(meter.get(), &total, 1));
        return total.value;
    }

  private:
    static void check(int result)
    {
        if (result < 0)
            throw std::runtime_error(perk_last_error());
    }

    std::unique_ptr<perk_meter, decltype(&perk_meter_free)> meter{nullptr, perk_meter_free};
};

static volatile uint32_t sum;

int main()
try {
    std::ostringstream event;
    event << "mem:" << const_cast<uint32_t *>(&sum) << "/4:w:u";

    Meter writes(event.str());
    std::cout << writes.count([] {
        for (uint32_t i = 1; i <= 100; i++)
            sum = sum + i;
    }) << " writes\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
