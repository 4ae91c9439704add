import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.KeyFieldBasedComparator;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Answers the differential test from one JVM. A request is a line of words in hex, and its answer
 * is one line.
 */
public class Oracle extends StreamJob {
    public static void main(String[] unused) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        var requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            List<byte[]> words = Arrays.stream(line.split(" ", -1)).map(HexFormat.of()::parseHex).toList();
            List<byte[]> rest = words.subList(1, words.size());
            answers.println(text(words.get(0)).equals("run") ? new Oracle().runJob(rest) : compare(rest));
            answers.flush();
        }
        System.exit(0);
    }

    /** Takes a job's arguments. Gives its exit status, then `name=value` for each counter. */
    private String runJob(List<byte[]> words) throws IOException {
        // A cached file system would keep the last job's block size.
        FileSystem.closeAll();
        var defaults = new JobConf();
        defaults.setInt("mapreduce.task.io.sort.mb", 1);
        var answer = new StringBuilder();
        try {
            answer.append(ToolRunner.run(defaults, this, words.stream().map(Oracle::text).toArray(String[]::new)));
        } catch (Exception error) {
            error.printStackTrace();
            return "1";
        }
        if (running_ != null) {
            for (var group : running_.getCounters()) {
                for (var counter : group) {
                    answer.append('\t').append(counter.getDisplayName()).append('=').append(counter.getValue());
                }
            }
        }
        return answer.toString();
    }

    /** Takes a separator, options and keys. Gives a row of `<`, `=`, `>` or `!` (it threw) for each key. */
    private static String compare(List<byte[]> words) {
        var conf = new JobConf(false);
        conf.set("mapreduce.map.output.key.field.separator", text(words.get(0)));
        conf.set("mapreduce.partition.keycomparator.options", text(words.get(1)));
        var comparator = new KeyFieldBasedComparator<Text, Text>();
        comparator.configure(conf);
        var keys = words.stream().skip(2).map(key -> WritableUtils.toByteArray(new Text(key))).toList();
        var answer = new StringBuilder();
        for (byte[] left : keys) {
            for (byte[] right : keys) {
                try {
                    int order = comparator.compare(left, 0, length(left), right, 0, length(right));
                    answer.append("<=>".charAt(Integer.signum(order) + 1));
                } catch (RuntimeException error) {
                    answer.append('!');
                }
            }
            answer.append(' ');
        }
        return answer.toString();
    }

    /** Of a serialized key, whose array may be longer. Keys here are under 128 bytes. */
    private static int length(byte[] key) {
        return 1 + key[0];
    }

    private static String text(byte[] word) {
        return new String(word, StandardCharsets.UTF_8);
    }
}
