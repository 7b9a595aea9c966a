/** Says "ready", and exits when its input ends. */
public class Idle {
    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println("ready");
        System.in.read();
    }
}
