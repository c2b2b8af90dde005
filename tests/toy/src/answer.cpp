extern "C" int base();

extern "C" int answer() {
    return base() + BONUS;
}
