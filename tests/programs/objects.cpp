/* Leaks through new and the standard library. */
#include "witness.h"

#include <ostream>
#include <vector>

namespace shop
{

struct order {
    char text[20001];
};

template <typename item> OWN_FRAME void lose_one()
{
    WITNESSED(new item, sizeof(item));
}

OWN_FRAME void lose_array(int size)
{
    WITNESSED(new char[size], size);
}

OWN_FRAME void lose_vector()
{
    (new std::vector<char>)->resize(20003);
}

class leaky_buffer : public std::streambuf
{
    OWN_FRAME int overflow(int letter) override
    {
        WITNESSED(malloc(20004), 20004);
        return letter;
    }
};

} // namespace shop

int main()
{
    shop::leaky_buffer buffer;
    for (volatile int round = 0; round < 3; round = round + 1) {
        shop::lose_one<shop::order>();
        shop::lose_array(20002);
        shop::lose_vector();
        std::ostream(&buffer) << 7;
        pause_at("round");
    }
    return 0;
}
