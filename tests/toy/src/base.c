int base(void) {
    return 41;
}
